"""What the records show: the effects, the gain and the standings."""
