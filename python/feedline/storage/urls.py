"""Tells URLs from paths. URLs stay strings, since pathlib would turn "//" into "/"."""

import re


def is_url(path: object) -> bool:
    return isinstance(path, str) and re.match(r"[A-Za-z0-9+:-]+://", path) is not None


def split_query(url: str) -> tuple[str, str]:
    """Splits a URL before its query. Only HTTP has one: elsewhere "?" is part of the name."""
    if not url.lower().startswith(("http://", "https://")):
        return url, ""
    start, mark, query = url.partition("?")
    return start, mark + query
