"""From text to tokens, and from their probabilities to spans. No torch is needed."""
