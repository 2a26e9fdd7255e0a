"""The ways in: track files, footage, recordings and the HTTP gateway."""
