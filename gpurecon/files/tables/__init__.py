"""Text tables and spreadsheets: readings, station lists, and fields."""
