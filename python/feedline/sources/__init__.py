"""Sources: collections of samples that are read by index, like PyTorch's map-style datasets."""

from feedline import _core
from feedline.sources._annotated import Coco, PairedFolders
from feedline.sources._arrays import Arrays
from feedline.sources._base import Source
from feedline.sources._combined import Concat, Mix, Subset
from feedline.sources._datasets import PythonDataset
from feedline.sources._files import AudioFolder, FileList, ImageFolder
from feedline.sources._prepared import Prepared, prepare
from feedline.sources._records import TFRecord, WebDataset
from feedline.sources._tables import Arrow, Parquet

__all__ = [
    "Arrays",
    "Arrow",
    "AudioFolder",
    "Coco",
    "Concat",
    "FileList",
    "ImageFolder",
    "Mix",
    "PairedFolders",
    "Parquet",
    "Prepared",
    "PythonDataset",
    "Source",
    "Subset",
    "TFRecord",
    "WebDataset",
    "prepare",
]


def _wrap(native: _core.Source, type_name: str) -> Source:
    """Wraps a source that the engine opened from a spec in its Python class."""
    source: Source = object.__new__(globals()[type_name])
    source._native = native
    return source
