"""What all other code shares: spans, errors and settings."""
