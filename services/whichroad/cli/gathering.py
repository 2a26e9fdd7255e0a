"""Sharing a group of options between commands."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., Any]


def gathers(name: str, options: Callable[..., object]) -> Callable[[Command], Command]:
    """Give a command the parameters of `options`, whose result it receives as its parameter `name`."""
    shared = inspect.signature(options).parameters

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *shared.values())]

        @functools.wraps(command)
        def with_options(**given: Any) -> Any:
            gathered = options(**{each: given.pop(each) for each in shared})
            return command(**given, **{name: gathered})

        with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_options.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_options

    return decorate
