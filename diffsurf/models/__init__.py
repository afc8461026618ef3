"""The trained components of a pipeline."""
