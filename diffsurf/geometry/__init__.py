"""Stateless, batched geometry. Metres, Y up, bodies face +Z."""
