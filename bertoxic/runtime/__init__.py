"""Runs exported networks with ONNX Runtime. An export carries a copy, so NumPy and tokenizers must do."""
