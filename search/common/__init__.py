"""What every layer of a search may use."""
