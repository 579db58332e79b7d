"""The proper orthogonal decomposition (POD) of anomalies."""
