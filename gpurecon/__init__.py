"""Sensor placement and field reconstruction with POD bases, on NumPy and CuPy."""
