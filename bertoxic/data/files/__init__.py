"""Users' files, in every format that is read."""
