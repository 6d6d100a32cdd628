"""More training posts, made from the ones at hand."""
