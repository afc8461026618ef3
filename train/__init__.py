"""Recipes, and the builders of their training sets."""
