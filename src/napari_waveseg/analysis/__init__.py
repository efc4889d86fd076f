"""One slide's state, on disk."""
