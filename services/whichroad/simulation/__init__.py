"""A generated map and simulated vehicles, with known truth."""
