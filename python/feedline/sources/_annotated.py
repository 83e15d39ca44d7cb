"""Sources for detection and segmentation."""

import os
from collections.abc import Mapping
from typing import NoReturn

from feedline._hints import refuse_unknown
from feedline.sources._base import Source


class Coco(Source):
    """The images that a COCO annotation file lists, with their objects, in the order of their ids.

    A sample has the fields "image" (the file's bytes) and "image_id", and three fields with a row
    for each object: "boxes" (xyxy, in pixels), "labels" and "iscrowd". Boxes are clipped to the
    image. An object whose box is then empty is dropped, and counted in `ignored`.

    Args:
        images: The folder to which the image paths in the annotations are relative.
        annotations: The JSON file, such as instances_train2017.json.
        masks: Whether to add the field "masks": uint8 of shape (N, H, W), with 1 on each object.
        keypoints: Whether to add the field "keypoints": float32 of shape (N, K, 3), as x, y and
            visibility. A flip swaps the keypoints that the file names left and right.
        first_label: 0 or 1, to renumber the categories consecutively from there, in the order of
            their ids. By default a label is its category's id.
        annotated_upright: True if the annotations describe the images after their EXIF rotation;
            decode those with `DecodeImage(exif=True)`. False if they describe the images as stored.
            By default they are taken as stored, but an image that EXIF rotates without changing its
            size is ambiguous, and is a bad sample.

    Examples:
        ```python
        source = fl.Coco("coco/train2017", "coco/annotations/instances_train2017.json")
        ```
    """

    def __init__(
        self,
        images: str | os.PathLike[str],
        annotations: str | os.PathLike[str],
        masks: bool = False,
        keypoints: bool = False,
        *,
        first_label: int | None = None,
        annotated_upright: bool | None = None,
        **unknown: NoReturn,
    ) -> None:
        arguments = {
            "images": images,
            "annotations": annotations,
            "masks": masks,
            "keypoints": keypoints,
            "first_label": first_label,
            "annotated_upright": annotated_upright,
        }
        refuse_unknown("Coco", unknown, arguments)
        self._open("Coco", ["images", "annotations"], **arguments)


class PairedFolders(Source):
    """Image or audio files in two or more folders, matched by their paths without the extension.

    Each folder gives one field, which holds the file's bytes. Files without a partner are skipped
    with a warning, and counted in `ignored`.

    Args:
        suffixes: Maps a field to the ending of its files' names, as in `{"mask": "_mask"}`. A
            suffix may include the extension. Files without the suffix are skipped.
        annotated_upright: True if "mask" matches "image" after its EXIF rotation; decode those with
            `DecodeImage(exif=True)`. False if it matches the image as stored. By default it is
            taken as stored, but an image that EXIF rotates without changing its size is ambiguous,
            and is a bad sample.
        **folders: The folder of each field, under the field's name.

    Examples:
        ```python
        source = fl.PairedFolders(image="photos", mask="labels")
        ```
    """

    def __init__(
        self,
        *,
        suffixes: Mapping[str, str] | None = None,
        annotated_upright: bool | None = None,
        **folders: str | os.PathLike[str],
    ) -> None:
        self._open(
            "PairedFolders",
            ["folders"],
            folders=folders,
            suffixes=suffixes,
            annotated_upright=annotated_upright,
        )
