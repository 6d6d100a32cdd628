"""Finding a version, and running it."""
