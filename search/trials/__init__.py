"""What is trained next, and how Ray Tune runs it."""
