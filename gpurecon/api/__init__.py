"""The public calls. Each checks its options, chooses the default counts, and calls down."""
