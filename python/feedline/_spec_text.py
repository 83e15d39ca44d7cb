"""Reads the JSON that users write: specs and prices."""

import json
import os
from pathlib import Path
from typing import Any

from feedline._messages import brief
from feedline.errors import ConfigError


def parse_spec(spec: object) -> Any:
    if not isinstance(spec, str | os.PathLike):
        raise ConfigError(f"from_spec: give a dict, JSON text or a path, got {brief(spec)}")
    if isinstance(spec, str) and spec.lstrip("\ufeff \t\r\n").startswith("{"):
        return _parse(spec.encode(errors="surrogateescape"), "the spec")
    return read_json(spec, "the spec")


def read_json(path: str | os.PathLike[str], what: str) -> Any:
    if not isinstance(path, str | os.PathLike):
        raise ConfigError(f"cannot read {what}: give a path, got {brief(path)}")
    if isinstance(path, str) and "://" in path and not os.path.exists(path):
        raise ConfigError(f"cannot read {what} {path}: it must be a local file; download it")
    try:
        content = Path(path).expanduser().read_bytes()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", str(error))
    else:
        return _parse(content, os.fspath(path))
    # Raised outside the handler, so that the error's context cannot leak the unredacted path.
    raise ConfigError(f"cannot read {what} {os.fspath(path)}: {cause}")


def _parse(content: bytes, name: str) -> Any:
    try:
        # Given bytes, json also accepts UTF-16 and a byte-order mark.
        return json.loads(content, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        cause = str(error)
    # Raised outside the handler, so that the error's context cannot leak the URLs in the text.
    raise ConfigError(f"{name} is not valid JSON: {cause}")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ValueError(f'"{key}" is given twice')
        result[key] = value
    return result
