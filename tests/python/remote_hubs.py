"""Imitations of Google Cloud Storage and the Hugging Face Hub, as far as their clients use them."""

import gzip
import hashlib
import json
import os
import re
from urllib.parse import quote

from remote_servers import TOKEN, Reply, file_reply, gzip_reply

PAGE = 7


def _json(content, status=200, **headers):
    headers["content-type"] = "application/json"
    return Reply(status, json.dumps(content).encode(), headers)


def _has_token(request):
    return request.headers.get("authorization") == f"Bearer {TOKEN}"


def google(root, as_gzip=False):
    """Serves the files of `root` as the bucket "data", perhaps with Content-Encoding: gzip."""

    def generation(name):
        return str((root / name).stat().st_mtime_ns)

    def describe(name):
        content = (root / name).read_bytes()
        facts = {"name": name, "size": str(len(content)), "generation": generation(name)}
        stored = {"size": str(len(gzip.compress(content))), "contentEncoding": "gzip"}
        return facts | stored if as_gzip else facts

    def listing(query):
        prefix, start = query.get("prefix", ""), int(query.get("pageToken", 0))
        names = (os.path.relpath(path, root) for path in root.rglob("*") if path.is_file())
        names = {name for name in names if name.startswith(prefix)}
        if query.get("delimiter"):
            names = {prefix + "".join(name[len(prefix) :].partition("/")[:2]) for name in names}
        some = sorted(names)[start : start + PAGE]
        page = {
            "kind": "storage#objects",
            "items": [describe(name) for name in some if not name.endswith("/")],
            "prefixes": [name for name in some if name.endswith("/")],
        }
        return page | ({"nextPageToken": str(start + PAGE)} if start + PAGE < len(names) else {})

    def answer(request):
        if not _has_token(request):
            return _json({"error": {"code": 403, "message": str(request.headers)}}, 403)
        if request.path == "/storage/v1/b/data/o":
            return _json(listing(request.query))
        name = request.path.partition("/b/data/o/")[2]
        # The slashes of a name must be escaped.
        if "/" in request.target.partition("/o/")[2] or not (root / name).is_file():
            return _json({"error": {"code": 404, "message": "No such object"}}, 404)
        if request.query.get("alt") != "media":
            return _json(describe(name))
        reply = (gzip_reply if as_gzip else file_reply)(request, root / name)
        reply.headers["x-goog-generation"] = generation(name)
        return reply

    return answer


def hugging_face(root, downloads):
    """Serves the files of `root` as the dataset "us/data", and redirects reads to `downloads`."""

    def digest(path):
        return hashlib.sha256(path.read_bytes()).hexdigest()

    def describe(path):
        entry = {"type": "directory", "path": os.path.relpath(path, root), "oid": "0" * 40}
        if path.is_dir():
            return entry
        size = path.stat().st_size
        large = {"oid": digest(path), "size": size, "pointerSize": 130}
        return entry | {"type": "file", "size": size, "lfs": large}

    def listing(request, folder):
        if not folder.is_dir():
            return Reply(404, headers={"x-error-code": "EntryNotFound"})
        is_deep = request.query.get("recursive", "").lower() == "true"
        paths = sorted(folder.glob("**/*" if is_deep else "*"))
        end = int(request.query.get("cursor", 0)) + PAGE
        url = f"http://{request.headers['host']}{request.target.partition('?')[0]}"
        link = f'<{url}?recursive={is_deep}&cursor={end}>; rel="next"'
        more = {"link": link} if end < len(paths) else {}
        return _json([describe(path) for path in paths[end - PAGE : end]], **more)

    def answer(request):
        if not _has_token(request):
            return Reply(401, headers={"x-error-message": str(request.headers)})
        if request.path.startswith("/api/datasets/us/data"):
            if tree := re.search("/tree/main/?(.*)", request.path):
                return listing(request, root / tree[1])
            return _json({"id": "us/data"})
        name = request.path.removeprefix("/datasets/us/data/resolve/main/")
        if not (root / name.lstrip("/")).is_file():
            return Reply(404, headers={"x-error-code": "EntryNotFound"})
        # The Hub would sign the URL for that range alone.
        if "range" in request.headers:
            return Reply(400)
        headers = {
            "location": f"{downloads}/{quote(name)}?signature=0",
            "x-linked-etag": f'"{digest(root / name)}"',
            "x-linked-size": str((root / name).stat().st_size),
            "x-repo-commit": "0" * 40,
        }
        return Reply(302, headers=headers)

    return answer
