"""What a question says and which answers fit it, going by its payload alone. No I/O."""
