"""The pure stages that an observation passes through. None imports another."""
