"""Writing notices, and handing them to receivers."""
