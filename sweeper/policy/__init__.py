"""The configuration file, and what its policies say about a wait."""
