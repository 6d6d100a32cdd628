"""A detector in other forms: ONNX graphs, which also serve a registered version, and a plain checkpoint."""
