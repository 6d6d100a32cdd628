"""What a search's records show: its result, its standings, and what helped."""
