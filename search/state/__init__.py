"""A search in its storage."""
