"""Running work on Ray: where it goes, how Tune drives it, and searches as jobs."""
