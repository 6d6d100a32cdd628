"""What turns a post's tokens into vectors."""
