"""Observation operators, the sites that a sensor may take, and readings."""
