"""Readers and writers. They take and return arrays, and import neither torch nor any model."""
