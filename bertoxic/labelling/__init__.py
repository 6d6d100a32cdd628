"""Help with the labels: which are likely wrong, and which posts to label next."""
