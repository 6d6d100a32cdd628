"""The one training function and its parts."""
