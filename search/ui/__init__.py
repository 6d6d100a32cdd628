"""The pages that are served on loopback: MLflow's UI, and the page that tries models."""
