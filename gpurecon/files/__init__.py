"""Users' files: fields, tables of readings and stations, and safe writing."""
