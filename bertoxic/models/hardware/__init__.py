"""Where a network runs, and in which precision."""
