"""What is learned from a backbone's vectors."""
