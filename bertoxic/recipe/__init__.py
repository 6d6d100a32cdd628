"""A recipe: its keys, which of them have an effect, and how its files are read."""
