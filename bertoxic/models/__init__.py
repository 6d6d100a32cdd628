"""The model variants, and the network that they are made of."""
