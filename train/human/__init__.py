"""The human training set: Anny bodies in CMU poses."""
