"""A model's figures and mistakes on posts that the user names."""
