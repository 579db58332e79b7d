"""Filling gaps that move, from modes and from neighbours in space and time."""
