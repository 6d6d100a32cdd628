"""The nouns that all other code shares: spans, recipes, scores and errors."""
