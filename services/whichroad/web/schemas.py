"""What /docs says of the answers."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec
from fastapi import FastAPI
from pydantic import BaseModel

Schema = dict[str, Any]
Responses = dict[int | str, dict[str, Any]]

_REFUSALS = {
    "400": "It cannot be used as it is",
    "401": "No token, or a wrong one",
    "403": "The token is not enough for this",
    "503": "The store is away; try again after Retry-After",
}


class Answer(BaseModel, extra="forbid"):
    """The base of what a route returns."""


def object_of(properties: Mapping[str, Schema], **more: Any) -> Schema:
    closed = {"required": list(properties), "additionalProperties": False}
    return {"type": "object", "properties": dict(properties), **closed, **more}


def array_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def schema_of(struct: type[msgspec.Struct]) -> Schema:
    """Of one that holds no other."""
    _, by_name = msgspec.json.schema_components([struct])
    return {**by_name[struct.__name__], "additionalProperties": False}


def as_json(schema: Schema, description: str) -> dict[str, Any]:
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def problem(description: str) -> dict[str, Any]:
    return as_json(object_of({"detail": {"type": "string"}}), description)


def complete_docs(app: FastAPI) -> None:
    """A route's summary is its docstring's first sentence, and one that needs a token lists the refusals."""
    generate = app.openapi

    def openapi() -> Schema:
        if app.openapi_schema is None:
            for path in generate()["paths"].values():  # which the app keeps
                for operation in path.values():
                    _complete(operation)
        return generate()

    app.openapi = openapi  # type: ignore[method-assign]


def _complete(operation: dict[str, Any]) -> None:
    summary, *rest = re.split(r"\.(?:\s+|$)", operation.pop("description", ""), maxsplit=1)
    operation |= {"summary": summary, "description": "".join(rest)}
    if "security" in operation:
        refusals = {status: problem(description) for status, description in _REFUSALS.items()}
        operation["responses"] = dict(sorted((refusals | operation["responses"]).items()))
