"""Inspects the Arrow table of a Hugging Face dataset, without decoding or copying its files."""

import functools
import hashlib
import io
import os
import pickle
from collections.abc import Iterator
from typing import Any

from feedline.sources._hugging_face import is_file_struct
from feedline.sources._summary import digest, portable, summarize

_VALUES = 16  # How many values of each list go into a summary.


class Table:
    def __init__(self, dataset: Any) -> None:
        self._data, self._features = dataset.data, repr(dataset.features)
        self._indices = None if dataset._indices is None else dataset._indices.column(0)
        self._columns = self._data.table.columns
        self._file_columns = [column for column in self._columns if _holds_files(column.type)]
        self.summary = summarize(len(dataset), self._describe_row)

    def stamp(self, index: int) -> object:
        """Returns a value that changes whenever the row changes, or a file that the row names."""
        row = self._row(index)
        paths = [path for column in self._file_columns for path in _paths(column[row])]
        return self._digest, row, list(map(file_stamp, paths))

    def _describe_row(self, index: int) -> str:
        return digest(repr([_excerpt(column[self._row(index)]) for column in self._columns]))

    def _row(self, index: int) -> int:
        return index if self._indices is None else int(self._indices[index].as_py())

    @functools.cached_property
    def _digest(self) -> str:
        """A hash of the table. The dataset's fingerprint covers transforms, not their results."""
        import pyarrow as pa

        sink = _HashSink(self._features.encode() + self.summary.encode())
        for row in getattr(self._data, "blocks", [[self._data]]):
            for block in row:
                if hasattr(block, "path"):  # The block is mapped from a file, and may be huge.
                    pickle.dump((file_stamp(block.path), block.replays), sink)
                    continue
                with pa.ipc.new_stream(sink, block.table.schema) as writer:
                    writer.write_table(block.table)
        return sink.hash.hexdigest()


def file_stamp(path: Any) -> object:
    """Returns a local file's path, size and times, or only the path for anything else."""
    try:
        status = os.stat(path)
    except (OSError, TypeError, ValueError):
        return str(path)
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _HashSink(io.RawIOBase):
    def __init__(self, start: bytes) -> None:
        self.hash = hashlib.sha256(start)

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return memoryview(data).nbytes


def _holds_files(kind: Any) -> bool:
    return is_file_struct(kind) or any(
        _holds_files(kind.field(i).type) for i in range(kind.num_fields)
    )


def _paths(cell: Any) -> Iterator[str]:
    """Yields the paths of the files in an Arrow scalar whose bytes are not in the table."""
    import pyarrow as pa

    if not cell.is_valid or not _holds_files(cell.type):
        return
    if not is_file_struct(cell.type):
        for inner in cell.values() if pa.types.is_struct(cell.type) else cell:
            yield from _paths(inner)
    elif not cell["bytes"].is_valid:
        yield cell["path"].as_py()


def _excerpt(cell: Any) -> object:
    import pyarrow as pa

    if not cell.is_valid:
        return None
    if isinstance(cell, pa.StructScalar) and is_file_struct(cell.type) and cell["bytes"].is_valid:
        return _excerpt(cell["bytes"])
    if isinstance(cell, pa.ExtensionScalar):
        return _excerpt(cell.value)
    if isinstance(cell, pa.StructScalar):
        return [_excerpt(inner) for inner in cell.values()]
    if isinstance(cell, pa.ListScalar):
        first = cell.values[:_VALUES]
        # Take only one nested item, to bound the work.
        is_nested = cell.type.value_type.num_fields > 0
        return len(cell), list(map(_excerpt, first[:1] if is_nested else first))
    if pa.types.is_binary(cell.type) or pa.types.is_large_binary(cell.type):
        content = cell.as_buffer()
        return content.size, content[content.size // 2 :][:_VALUES].to_pybytes()
    return portable(str(cell.as_py()))
