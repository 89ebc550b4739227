"""All that a user's own service calls: the guard, and `handle_resume`."""
