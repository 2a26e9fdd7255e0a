"""The files of web/static as one page. They need no build: an import map holds each module as it is."""

import base64
import json
import posixpath
import re
from importlib.resources import files
from typing import Any

_ENTRY = "report.js"
_IMPORT = re.compile(r'(?<= from ")\.[^"]+(?=";$)', re.MULTILINE)


def page_with(data: dict[str, Any]) -> str:
    made = {"data": data, "modules": {"imports": _modules()}}

    def included(match: re.Match[str]) -> str:
        if match[1] in made:
            return json.dumps(made[match[1]], separators=(",", ":")).replace("<", "\\u003c")
        return _text(match[1])

    return re.sub(r"/\* include (\S+) \*/", included, _text("report.html"))


def _modules() -> dict[str, str]:
    """The data URL of each module that the report imports, by its path."""
    urls: dict[str, str] = {}

    def add(path: str) -> str:
        if path not in urls:
            urls[path] = ""
            # A data URL has no folder to be relative to, so imports name the map's keys instead.
            code = _IMPORT.sub(lambda it: add(posixpath.normpath(f"{path}/../{it[0]}")), _text(path))
            urls[path] = f"data:text/javascript;base64,{base64.b64encode(code.encode()).decode()}"
        return path

    add(_ENTRY)
    return urls


def _text(path: str) -> str:
    return (files("whichroad.web") / "static" / path).read_text("utf-8")
