"""One HTML page on a search, which needs no other file and no network."""
