"""Users' files, in every format that is read."""

from bertoxic.core.lazy import lazy_attributes

# Registered versions import it from here, and get today's code in a process that has loaded bertoxic.
__getattr__ = lazy_attributes(__name__, {"MAX_POST_CHARACTERS": "opening"})
