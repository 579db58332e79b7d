"""Drivers that compare many designs."""
