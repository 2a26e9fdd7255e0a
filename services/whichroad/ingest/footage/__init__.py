"""Video and photos as rows: their own GPS, their clocks, and which frames to take."""
