"""Ray Tune, and the trainable that it runs."""
