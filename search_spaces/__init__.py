"""The spaces that ship with the project."""
