"""The errors that users are meant to see."""


class InputError(ValueError):
    """Bad input. The message is one line that names the file or setting, the cause and the remedy."""


class Unavailable(OSError):
    """A server that the work needs is down. No record is to blame, so it waits and is tried again."""
