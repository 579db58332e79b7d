"""What users hold: Model, Basis and the results; and the file that a model is saved in."""
