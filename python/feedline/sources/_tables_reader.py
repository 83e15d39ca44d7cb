"""Reads a table's file with pyarrow, for the engine. See src/sources/arrow/table_reader.h."""

import contextlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from feedline import _core
from feedline.errors import ConfigError, DataError
from feedline.sources._tables_schema import Schema, extract

_WRITE_BUFFER = 1 << 20
PARQUET_MAGIC = b"PAR1"
_ARROW_MAGIC = b"ARROW1"
_CONTINUATION = b"\xff" * 4


class Damage(NamedTuple):
    """Rows that cannot be read."""

    rows: int
    cause: str


class EngineFile(io.RawIOBase):
    """The engine's open file, as pyarrow takes it."""

    def __init__(self, table: _core.OpenTable) -> None:
        self.table = table
        self.size = table.size()
        self.prefetched: list[tuple[int, Any]] = []  # Parts in memory, and their offsets.
        # It sees each part that pyarrow reads, and its offset, before pyarrow does.
        self.inspect: Callable[[Any, int], None] | None = None
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self.size)[whence]
        return self._position

    def read(self, size: int = -1) -> Any:
        start = min(max(self._position, 0), self.size)
        count = self.size - start if size < 0 else min(size, self.size - start)
        self._position = start + count
        part = self.read_at(start, count)
        if self.inspect:
            self.inspect(part, start)
        return memoryview(part)

    def read_at(self, offset: int, count: int) -> Any:
        start, part = self.find_prefetched(offset, count)
        return part[offset - start :][:count] if len(part) else self.table.read(offset, count)

    def find_prefetched(self, offset: int, count: int) -> tuple[int, Any]:
        """Returns the part in memory that has these bytes, or an empty one."""
        for start, part in self.prefetched:
            if start <= offset and offset + count <= start + len(part):
                return start, part
        return 0, np.zeros(0, np.uint8)

    def head(self) -> bytes:
        return bytes(self.read_at(0, min(self.size, 8)))


class _EngineSink(io.RawIOBase):
    def __init__(self, table: _core.OpenTable) -> None:
        self._table = table

    def writable(self) -> bool:
        return True

    def write(self, piece: Any) -> int:
        array = np.frombuffer(piece, np.uint8)
        self._table.write(array)
        return len(array)


@contextlib.contextmanager
def as_data_error(introduction: str) -> Iterator[None]:
    """Turns what pyarrow raises for a bad file into DataError."""
    try:
        yield
    except (MemoryError, ConfigError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise DataError(f"{introduction}: {' '.join(str(error).split())}") from None


class TableReader:
    """The base of the readers. Their batches have a column for each leaf of the schema."""

    def __init__(self, file: EngineFile, schema: Schema) -> None:
        self._file, self._schema = file, schema
        self._batches: Iterator[Any] = iter(())

    def describe(self) -> dict[str, Any]:
        count = len(self._schema.leaves)
        return self._schema.describe() | {"chunks": [None] * count, "bytes": [0] * count}

    def layout(self, skipped: list[int]) -> list[Any]:
        return self._schema.flat_layout(self._schema.flat_schema(self._chosen(skipped)))

    def unpack(self, skipped: list[int]) -> None:
        chosen = self._chosen(skipped)
        schema = self._schema.flat_schema(chosen)
        sink = pa.BufferedOutputStream(
            pa.PythonFile(_EngineSink(self._file.table), "w"), _WRITE_BUFFER
        )
        with sink, pa.ipc.new_stream(sink, schema) as writer:
            for batch in self._read(chosen, schema):
                if isinstance(batch, Damage):
                    empty = [pa.nulls(0, field.type) for field in schema]
                    note = {"feedline.damage": f"{batch.rows} {batch.cause}"}
                    writer.write_batch(pa.RecordBatch.from_arrays(empty, schema=schema), note)
                else:
                    writer.write_batch(batch)

    def next(self) -> Any:
        return next(self._batches, None)

    def _chosen(self, skipped: Sequence[int]) -> list[int]:
        return [leaf for leaf in range(len(self._schema.leaves)) if leaf not in skipped]

    def _read(self, chosen: list[int], schema: Any) -> Iterator[Any]:
        """Yields record batches of the chosen leaves, or `Damage` in their place."""
        raise NotImplementedError


class ArrowReader(TableReader):
    """Reads either of Arrow's IPC formats."""

    def __init__(self, file: EngineFile, columns: Sequence[str] | None) -> None:
        head = file.head()
        if head.startswith(PARQUET_MAGIC):
            raise DataError("it is not an Arrow file, but a Parquet file; use Parquet")
        self._has_footer = head.startswith(_ARROW_MAGIC)
        is_arrow = self._has_footer or head.startswith(_CONTINUATION)
        # A stream from before Arrow 0.15 starts with the size of its schema.
        if not is_arrow and not 0 < int.from_bytes(head[:4], "little") < min(file.size, 1 << 24):
            raise DataError(f"it is not an Arrow file: {describe_start(file)}")
        problem = "it is cut off or damaged" if is_arrow else "it is not an Arrow file"
        with as_data_error(problem):
            super().__init__(file, Schema(self._open(file, []).schema, columns))

    def _open(self, file: EngineFile, columns: list[int]) -> Any:
        """Returns pyarrow's reader of the top-level columns at these positions, or else of all."""
        file.seek(0)
        open_file = pa.ipc.open_file if self._has_footer else pa.ipc.open_stream
        options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=columns)
        return open_file(pa.PythonFile(file, "r"), options=options)

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"layout": self._schema.own_layout()}

    def _read(self, chosen: list[int], schema: Any) -> Iterator[Any]:
        leaves = [self._schema.leaves[position] for position in chosen]
        columns = sorted({leaf.column for leaf in leaves})
        with as_data_error("it is damaged"):
            for batch in self._stored_batches(self._open(self._file, columns)):
                # pyarrow trusts the offsets and indices of an array that it converts.
                batch.validate(full=True)
                stored = dict(zip(columns, batch.columns, strict=True))
                arrays = [extract(stored[leaf.column], leaf, leaf.route) for leaf in leaves]
                yield pa.RecordBatch.from_arrays(arrays, schema=schema)

    def _stored_batches(self, reader: Any) -> Iterator[Any]:
        try:
            if self._has_footer:
                yield from map(reader.get_batch, range(reader.num_record_batches))
            else:
                yield from reader
        except pa.ArrowMemoryError as error:
            raise DataError(f"a record batch is damaged, or too large: {error}") from None


def describe_start(file: EngineFile) -> str:
    """Says what a file of the wrong kind looks like."""
    start = bytes(file.read_at(0, min(file.size, 64)))
    if start.startswith(b"version https://git-lfs"):
        return "it is a Git LFS pointer; run `git lfs pull`"
    return f"it starts with {start[:16]!r}" if start else "it is empty"
