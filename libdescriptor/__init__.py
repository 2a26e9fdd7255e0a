"""What runs in a vehicle: a camera frame in, a few bytes out."""
