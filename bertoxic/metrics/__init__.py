"""Scores of spans and of posts, and what a training records of them."""
