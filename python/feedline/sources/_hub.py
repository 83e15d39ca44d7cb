"""Finds a split's files in a dataset repository, by the rules of `datasets.load_dataset`.

The rules are those of data_files.py and load.py in `datasets`, but only Parquet and Arrow files
count here. So a script called test_model.py makes no split.
"""

import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from feedline import _core
from feedline.errors import ConfigError
from feedline.storage.urls import is_url

_FORMATS = {
    "Parquet": re.compile(r"\.((parquet|geoparquet|gpq)(\.[^/]+)?|parq|pq)$", re.IGNORECASE),
    "Arrow": re.compile(r"\.(arrow(\.[^/]+)?|arrows|feather)$", re.IGNORECASE),
}
_SHARD = re.compile(r"data/([^/]*)-[0-9]{5}-of-[0-9]{5}[^/]*\.[^/]*")
_KEYWORDS = {
    "train": ["train", "training"],
    "validation": ["validation", "valid", "dev", "val"],
    "test": ["test", "testing", "eval", "evaluation"],
}
# In these patterns, "{0}" is a keyword and "{1}" is a character that may stand beside it.
_SEPARATOR = "[-._ 0-9]"
_IN_FOLDER_NAME = ["**/{0}/**", "**/{0}{1}*/**", "**/*{1}{0}/**", "**/*{1}{0}{1}*/**"]
_IN_FILE_NAME = ["**/{0}{1}*", "**/*{1}{0}{1}*"]
_FRONT_MATTER = re.compile(r"\s*---[ \t]*[\r\n]+(.*?)[\r\n]+---[ \t]*(\r?\n|$)", re.DOTALL)

_Splits = dict[str, list[str]]  # The patterns of each split's files.


def hub_files(
    url: str, split: str | None = None, name: str | None = None, *, owner: str = "Parquet"
) -> list[str]:
    """Returns the Parquet or Arrow files of a split, in the order in which `datasets` reads them.

    Args:
        url: "hf://datasets/owner/name", perhaps with "@revision", or any folder or URL of a folder.
            The results lack its credentials, which the engine remembers for them.
        split: A split's name, several that are joined by "+", or "all". It may be None only if
            there is one split.
        name: A configuration's name. By default the repository's default one.
        owner: The source's name, which starts each error. If a split has files of both formats,
            "Arrow" takes the Arrow files, and any other name takes the Parquet files.
    """
    for key, value in (("split", split), ("name", name)):
        if not isinstance(value, str | None) and type(value).__name__ != "NamedSplit":
            raise ConfigError(f"{owner}: {key} must be a string, got {value!r}")
    repository = _Repository(owner, url)
    config = _choose_config(repository, name)
    base = _relative(repository, config.get("data_dir") or "")
    base += "/" if base else ""
    if config.get("data_files") is None:
        splits = _splits_by_names(repository, base, needs_all=split is None)
    else:
        splits = _declared_splits(repository, config["data_files"])
    files: list[str] = []
    for chosen in _choose_splits(repository, splits, None if split is None else str(split)):
        files += _split_files(repository, base, chosen, splits[chosen])
    return [repository.root + path for path in dict.fromkeys(files)]


class _Repository:
    """A local or remote folder. A large one takes many requests to list, so this lists parts."""

    def __init__(self, owner: str, url: str) -> None:
        self.owner = owner
        self._listings: dict[tuple[str, bool], list[str]] = {}
        self.root = _core.absolute_folder(owner, os.path.expanduser(url))
        if not self.names("", is_deep=False):
            self.refuse("is not a folder, or is empty")

    def refuse(self, problem: str) -> NoReturn:
        raise ConfigError(f"{self.owner}: {self.root.rstrip('/') or '/'} {problem}")

    def names(self, folder: str, is_deep: bool) -> list[str]:
        """Returns the sorted paths below `folder`. Unless `is_deep`, a subfolder ends with "/"."""
        for (above, was_deep), names in self._listings.items():
            if was_deep and folder.startswith(above):
                inner = folder[len(above) :]
                return [name[len(inner) :] for name in names if name.startswith(inner)]
        if (folder, is_deep) not in self._listings:
            lister = _core.list_url if is_url(self.root) else self._list_local
            self._listings[folder, is_deep] = sorted(lister(self.root + folder, is_deep))
        return self._listings[folder, is_deep]

    def _list_local(self, folder: str, is_deep: bool, above: Sequence[str] = ()) -> list[str]:
        real = os.path.realpath(folder)
        if real in above or not os.path.isdir(real):  # A link may lead back to its own folder.
            return []
        try:
            with os.scandir(folder) as entries:
                names = [entry.name + "/" * entry.is_dir() for entry in entries]
        except OSError as error:
            raise ConfigError(f"{self.owner}: cannot read {folder}: {error.strerror}") from None
        if not is_deep:
            return names
        found = [name for name in names if not name.endswith("/")]
        for name in names:
            if name.endswith("/") and name != ".git/":
                below = self._list_local(folder + name, True, [*above, real])
                found += [name + path for path in below]
        return found

    def text(self, name: str) -> str:
        """Returns the text of a file in the root, or "" if there is none."""
        if name not in self.names("", is_deep=False):
            return ""
        return _core.read_file(self.owner, self.root + name).decode("utf-8-sig", "replace")

    def glob(self, base: str, pattern: str) -> list[str]:
        """Returns the Parquet and Arrow files that match `pattern` in the folder `base`."""
        fixed = re.split(r"[*?\[]", pattern)[0]
        folder = fixed[: fixed.rfind("/") + 1]
        rest = pattern[len(folder) :]
        matches = _matcher(rest)
        return [
            base + folder + path
            for path in self.names(base + folder, is_deep="/" in rest or "**" in rest)
            if any(form.search(path) for form in _FORMATS.values()) and matches(path)
        ]


def _matcher(pattern: str) -> Callable[[str], bool]:
    """Returns a test for a path. A wildcard matches no hidden name, and no folder such as __x__."""
    wanted = pattern.split("/")

    def special_counts(parts: list[str]) -> tuple[int, int]:
        hidden = sum(part.startswith(".") for part in parts)
        return hidden, sum(part.startswith("__") for part in parts[:-1])

    def matches(path: str) -> bool:
        parts = path.split("/")
        reached = {0}  # How many of the parts the pattern so far can match.
        for position, each in enumerate(wanted, 1):
            if each == "**":
                least = min(reached) + (position == len(wanted))
                reached = set(range(least, len(parts) + 1))
            else:
                ahead = (count for count in reached if count < len(parts))
                reached = {count + 1 for count in ahead if fnmatch.fnmatchcase(parts[count], each)}
            if not reached:
                return False
        return len(parts) in reached and special_counts(parts) == special_counts(wanted)

    return matches


def _card(repository: _Repository) -> dict[str, Any]:
    """Returns the repository's YAML metadata, if that has configurations."""
    front = _FRONT_MATTER.match(repository.text("README.md"))
    texts = {
        "README.md": front[1] if front else "",
        ".huggingface.yaml": repository.text(".huggingface.yaml"),
    }
    if not any("configs" in text for text in texts.values()):
        return {}
    try:
        import yaml
    except ImportError:
        repository.refuse("lists its files in YAML, which needs `pip install pyyaml`")
    card: dict[str, Any] = {}
    for file, text in texts.items():
        try:
            entries = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
        except (yaml.YAMLError, ValueError) as error:
            repository.refuse(f"has invalid YAML in {file}: {' '.join(str(error).split())}")
        if not isinstance(entries, dict):
            repository.refuse(f"has YAML in {file} that is not a mapping")
        card |= entries
    return card


def _choose_config(repository: _Repository, name: str | None) -> dict[str, Any]:
    card = _card(repository)
    listed = card.get("configs") or [{"config_name": "default"}]
    if not isinstance(listed, list) or not all(
        isinstance(config, dict) and "config_name" in config for config in listed
    ):
        repository.refuse("has `configs` that are not a list of entries with a `config_name`")
    configs = {str(config["config_name"]): config for config in listed}
    if name is None:
        defaults = [
            key
            for key, config in configs.items()
            if len(configs) == 1 or key == "default" or config.get("default")
        ] or _described_configs(card)
        if len(defaults) != 1 or defaults[0] not in configs:
            repository.refuse(f"has several configurations; pass name= with {_choices(configs)}")
        name = defaults[0]
    if name not in configs:
        repository.refuse(f'has no configuration "{name}"; pass name= with {_choices(configs)}')
    if configs[name].get("filters"):
        repository.refuse(
            f'filters the rows of the configuration "{name}", which is not supported; give a '
            "pattern for its files, and choose the rows with fl.Subset"
        )
    return dict(configs[name])


def _described_configs(card: dict[str, Any]) -> list[str]:
    infos = card.get("dataset_info")
    infos = infos if isinstance(infos, list) else [infos]
    return [str(info.get("config_name", "default")) for info in infos if isinstance(info, dict)]


def _relative(repository: _Repository, path: object) -> str:
    """Normalizes a path from the metadata. That is a stranger's text, so it must stay inside."""
    if not isinstance(path, str):
        repository.refuse(f"has {path!r} in its `configs`, where a path belongs")
    normal = posixpath.normpath(path)
    if "://" in path or normal.startswith("/") or normal.split("/")[0] == "..":
        repository.refuse("lists files outside itself in its `configs`; give their paths instead")
    return "" if normal == "." else normal


def _declared_splits(repository: _Repository, data_files: object) -> _Splits:
    def patterns(paths: object) -> list[str]:
        listed = paths if isinstance(paths, list) else [paths]
        return [_relative(repository, path) for path in listed]

    if isinstance(data_files, dict):
        return {str(split): patterns(paths) for split, paths in data_files.items()}
    if not isinstance(data_files, list) or not any(isinstance(item, dict) for item in data_files):
        return {"train": patterns(data_files)}
    if not all(isinstance(item, dict) and {"split", "path"} <= item.keys() for item in data_files):
        repository.refuse("has `data_files` whose entries lack a `split` or a `path`")
    splits = {str(item["split"]): patterns(item["path"]) for item in data_files}
    if len(splits) < len(data_files):
        repository.refuse("has `data_files` that list a split twice")
    return splits


def _splits_by_names(repository: _Repository, base: str, needs_all: bool) -> _Splits:
    """Applies the first naming rule that finds a file.

    With `needs_all`, a word such as "dev" in one name must not hide the folder's other files.
    """
    shards = (_SHARD.fullmatch(path[len(base) :]) for path in repository.glob(base, "data/*"))
    if found := {shard[1] for shard in shards if shard}:
        ordered = [split for split in _KEYWORDS if split in found] + sorted(found - {*_KEYWORDS})
        return {split: [f"data/{split}-{'[0-9]' * 5}-of-{'[0-9]' * 5}*.*"] for split in ordered}
    paths = [path[len(base) :] for path in repository.glob(base, "**")]
    for forms in (_IN_FOLDER_NAME, _IN_FILE_NAME):
        splits: _Splits = {}
        for split, keywords in _KEYWORDS.items():
            for keyword in keywords:
                likely = [path for path in paths if keyword in path]
                for pattern in (form.format(keyword, _SEPARATOR) for form in forms):
                    if any(map(_matcher(pattern), likely)):
                        splits.setdefault(split, []).append(pattern)
        if needs_all and len(splits) == 1:
            _refuse_files_outside(repository, paths, splits)
        if splits:
            return splits
    if not paths:
        names = [name for name in repository.names(base, False) if not name.startswith(".")]
        repository.refuse(f"has no Parquet or Arrow files; it has {', '.join(names[:5]) or 'none'}")
    return {"train": ["**"]}


def _refuse_files_outside(repository: _Repository, paths: list[str], splits: _Splits) -> None:
    ((split, patterns),) = splits.items()
    tests = list(map(_matcher, patterns))
    for path in paths:
        if not any(matches(path) for matches in tests):
            repository.refuse(
                f'has {path}, which is not in its only split; pass split="{split}", or a pattern '
                "for the files that you mean"
            )


def _choose_splits(repository: _Repository, splits: _Splits, split: str | None) -> list[str]:
    if split is None and len(splits) != 1:
        repository.refuse(f"has several splits; pass split= with {_choices(splits)}")
    if split is None or (split == "all" and split not in splits):
        return list(splits)
    chosen = [part.strip() for part in split.split("+")]
    for part in chosen:
        if part not in splits:
            hint = ", and take a part of it with fl.Subset" if "[" in part else ""
            repository.refuse(f'has no split "{part}"; pass split= with {_choices(splits)}{hint}')
    return chosen


def _split_files(repository: _Repository, base: str, split: str, patterns: list[str]) -> list[str]:
    files: list[str] = []
    for pattern in patterns:
        found = repository.glob(base, pattern)
        if not found and not re.search(r"[*?\[]", pattern):
            repository.refuse(
                f'lists {base + pattern} for the split "{split}", but has no Parquet or Arrow file '
                "of that name"
            )
        files += found
    for form in sorted(_FORMATS, key=lambda form: form != repository.owner):
        if of_form := [path for path in files if _FORMATS[form].search(path)]:
            return of_form
    shown = ", ".join(base + pattern for pattern in patterns)
    repository.refuse(f'has no Parquet or Arrow files for the split "{split}", which is {shown}')


def _choices(names: dict[str, Any]) -> str:
    shown = ", ".join(f'"{name}"' for name in list(names)[:50])
    more = f" and {len(names) - 50} more" if len(names) > 50 else ""
    return f"one of {shown}{more}" if len(names) > 1 else shown
