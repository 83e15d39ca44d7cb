"""Reads a spec from JSON text or a file."""

import json
import os
import reprlib
from pathlib import Path
from typing import Any

from feedline.errors import ConfigError


def parse_spec(spec: object) -> Any:
    if not isinstance(spec, str | os.PathLike):
        raise ConfigError(f"from_spec: give a dict, JSON text or a path, got {reprlib.repr(spec)}")
    is_text = isinstance(spec, str) and spec.lstrip("\ufeff \t\r\n").startswith("{")
    name = "the spec" if is_text else os.fspath(spec)
    try:
        # From bytes, json reads UTF-16 and a byte-order mark too.
        content = str(spec).encode() if is_text else Path(spec).expanduser().read_bytes()
        return json.loads(content, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise ConfigError(f"cannot read the spec {name}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{name} is not valid JSON: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f'"{key}" is given twice')
        result[key] = value
    return result
