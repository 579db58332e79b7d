"""The public calls, and the Basis and Model that they return."""
