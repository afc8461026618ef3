"""A made-up creature, for trying the trainer with no data."""
