"""Sources for detection and segmentation."""

import os
from collections.abc import Mapping
from typing import NoReturn

from feedline._hints import refuse_unknown
from feedline.sources._base import Source


class Coco(Source):
    """The images that a COCO annotation file lists, in the order of their ids.

    The fields are "image" (the file's bytes), "image_id", and with a row for each object, "boxes"
    (xyxy, in pixels), "labels" and "iscrowd". Boxes are clipped to the image. An object with
    nothing left of its box is dropped, and counted in `ignored`.

    Args:
        images: The folder in which the file's paths start.
        annotations: The JSON file, such as instances_train2017.json.
        masks: Adds "masks": uint8 of shape (N, H, W), with 1 on each object.
        keypoints: Adds "keypoints": float32 of shape (N, K, 3), as x, y and visibility. A flip
            swaps those that the file names left and right.
        first_label: 0 or 1, to number the categories from there in the order of their ids. By
            default a label is its category's id.
        annotated_upright: Whether the annotations are of the images as EXIF turns them, and not as
            they are stored. Decode those with `DecodeImage(exif=True)`. By default they are taken
            as stored, and an image that EXIF turns without changing its size is a bad sample.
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
    """Image or audio files in two folders or more, matched by their paths without the extension.

    `PairedFolders(image="photos", mask="labels")` has the fields "image" and "mask", each a file's
    bytes. Files without a partner are passed over with a warning, and counted in `ignored`.

    Args:
        suffixes: For a field, how its files' names end, as in `{"mask": "_mask"}`. A suffix may
            include the extension. Files without it are passed over.
        annotated_upright: Whether "mask" is of "image" as EXIF turns it, and not as it is stored.
            Decode those with `DecodeImage(exif=True)`. By default it is taken as stored, and an
            image that EXIF turns without changing its size is a bad sample.
        folders: The folder of each field.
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
