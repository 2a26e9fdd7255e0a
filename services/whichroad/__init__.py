"""Which road each vehicle really drove, from GPS and 48 bytes of camera per frame.

`describe`, `classify` and `match` work on NumPy arrays; see docs/python.md.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from whichroad.errors import InputError

if TYPE_CHECKING:
    from whichroad.api import Descriptors, Matcher, classify, describe, match
    from whichroad.results.rules import Rules

__all__ = ["Descriptors", "InputError", "Matcher", "Rules", "classify", "describe", "match"]


def __getattr__(name: str) -> Any:
    """Loaded on first use, so that a service or `--help` pays for none of it."""
    if name not in __all__:
        raise AttributeError(f"module 'whichroad' has no attribute {name!r}")
    return getattr(import_module("whichroad.results.rules" if name == "Rules" else "whichroad.api"), name)
