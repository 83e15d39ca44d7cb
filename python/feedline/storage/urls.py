"""Tells URLs from paths. They stay strings, since pathlib and os.path would turn "//" into "/"."""

import re


def is_url(path: object) -> bool:
    return isinstance(path, str) and re.match(r"[A-Za-z0-9+:-]+://", path) is not None


def split_query(url: str) -> tuple[str, str]:
    """Outside HTTP, "?" is part of a name or a pattern."""
    if not url.lower().startswith(("http://", "https://")):
        return url, ""
    start, mark, query = url.partition("?")
    return start, mark + query
