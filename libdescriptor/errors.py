"""What this library raises for input that it cannot use."""


class DescriptorError(ValueError):
    """Bad input. The message is one line with the cause; the caller adds the name of the file."""


class OversizedError(DescriptorError):
    """An image past the stated limits."""


class UnavailableError(OSError):
    """A package or a file of weights that a codebook needs is missing. The image itself may be good."""
