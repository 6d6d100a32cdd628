"""Users' files, in every format that is read."""

# The code that is stored with a registered version imports it from here.
MAX_POST_CHARACTERS = 1_000_000
