"""The keys of the configuration, and what its policies say about a wait. No I/O."""
