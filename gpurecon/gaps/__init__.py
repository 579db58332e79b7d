"""Filling gaps that move, by gappy POD."""
