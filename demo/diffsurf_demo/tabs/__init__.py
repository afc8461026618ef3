"""A module for each tab: its job as a plain function, and `build` for its controls and examples."""
