"""Dogs and other mammals, from rigged and animated glTF models."""
