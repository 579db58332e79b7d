"""From the caller's data to anomalies."""
