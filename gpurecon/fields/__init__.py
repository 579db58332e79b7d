"""Users' arrays and labels to a matrix of points by snapshots, and back."""
