"""Everything that knows where work runs on Ray."""
