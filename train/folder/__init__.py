"""A training set from a folder of the user's own meshes, all of one connectivity."""
