"""Other tools doing the same job. Each runs in an environment of its own."""
