"""One command that tests training and prediction on this machine's GPU. See docs/gpus.md."""
