"""From a space, its overrides, the data and the machine to the plan of a search."""
