"""Space files, and the data that they name."""
