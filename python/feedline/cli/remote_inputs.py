"""Detects what kind of input a URL names, since a command cannot read its first bytes directly."""

import feedline as fl
from feedline import _core
from feedline.storage.urls import split_query


def is_folder(url: str) -> bool:
    if split_query(url)[0].endswith("/"):
        return True
    try:
        _core.expand_paths(url)
    except fl.ConfigError as error:
        if " is a folder; " in str(error) or is_prepared(url):  # Not every server can list.
            return True
        raise
    return False


def is_prepared(url: str) -> bool:
    folder, query = split_query(url)
    try:
        _core.expand_paths(f"{folder.rstrip('/')}/prepared-00000.index{query}")
    except fl.ConfigError:
        return False
    return True


def open_shards(url: str) -> fl.Source:
    """Opens the files as a WebDataset if they are tar files, and otherwise as TFRecords."""
    try:
        return fl.WebDataset(url)
    except fl.DataError as error:
        if "it is not a tar file" not in error.reason:
            raise
    return fl.TFRecord(url)


def open_coco(images: str, annotations: str) -> fl.Coco:
    """Opens a COCO dataset, with masks and keypoints if the annotations have them."""
    wanted = {"masks": True, "keypoints": True}
    while True:
        try:
            return fl.Coco(images, annotations, wanted["masks"], wanted["keypoints"])
        except fl.ConfigError as error:
            lacking = [name for name in wanted if str(error).endswith(f"drop {name}=True")]
            if not lacking:
                raise
            wanted[lacking[0]] = False
