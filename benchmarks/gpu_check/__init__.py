"""One command that tests training and prediction on this machine's GPU. See docs/how-to/gpus.md."""
