"""Which road each vehicle really drove, from GPS and 48 bytes of camera per frame."""
