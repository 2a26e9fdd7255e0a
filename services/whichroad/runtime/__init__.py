"""The worker loop and the buses that it drives stages over."""
