"""A made-up map and vehicles that drive on it, with the truth known."""
