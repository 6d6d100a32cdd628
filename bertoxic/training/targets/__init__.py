"""What a recipe trains on: posts, their targets, and batches of them."""
