"""A user's call as plain steps, whatever framework it came from."""
