"""A search in MLflow."""
