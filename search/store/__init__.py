"""Where things are kept: a search in its folder, and the connection to MLflow."""
