"""Space files and their distributions."""
