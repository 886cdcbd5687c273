"""Scores activation ranges by the int8 models that ONNX Runtime builds from them."""
