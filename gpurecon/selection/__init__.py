"""Choosing a design by cross-validation on a sample of the points, and estimating its error."""
