"""A registered version: its files, its figures and its card."""
