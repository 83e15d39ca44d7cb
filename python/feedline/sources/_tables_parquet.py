"""Reads a Parquet file's footer, and its row groups in bounded memory."""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from feedline import _core
from feedline.errors import DataError
from feedline.sources._tables_reader import (
    PARQUET_MAGIC,
    Damage,
    EngineFile,
    TableReader,
    as_data_error,
    describe_start,
)
from feedline.sources._tables_schema import Leaf, Schema, extract

_LARGE_VALUE = 1024  # The average size from which a column is worth an index.
_BATCH_BYTES = 4 << 20
_BATCH_ROWS = 1 << 14
_READ_BUFFER = 1 << 20
# Small chunks are fetched together, across gaps of up to this size, and within this total.
_WIDEST_GAP = 1 << 16
_MOST_PREFETCHED = 16 << 20
_USUAL_FOOTER = 1 << 16  # This is how much of a file's end pyarrow reads first.


class _Chunk(NamedTuple):
    """One column of one row group, as the engine's `to_column_chunk` takes it."""

    dictionary_offset: int
    data_offset: int
    stored_size: int
    size: int
    values: int
    codec: str
    definition_levels: int

    @property
    def start(self) -> int:
        return _core.first_page_offset(self.dictionary_offset, self.data_offset)


class _PageChecks:
    """Checks the page headers of some chunks, in the parts of the file that pyarrow reads."""

    def __init__(self, file: EngineFile, chunks: list[_Chunk]) -> None:
        self._checks = [_core.PageCheck(file.table, list(chunk)) for chunk in chunks]
        self._starts = np.array([chunk.start for chunk in chunks], np.int64)
        self._sizes = np.array([chunk.stored_size for chunk in chunks], np.int64)
        for check, chunk in zip(self._checks, chunks, strict=True):
            start, part = file.find_prefetched(chunk.start, chunk.stored_size)
            check.check(part, start)

    def __call__(self, part: Any, offset: int) -> None:
        overlaps = (self._starts < offset + len(part)) & (offset - self._starts < self._sizes)
        for number in np.flatnonzero(overlaps):
            self._checks[number].check(part, offset)


class ParquetReader(TableReader):
    def __init__(self, file: EngineFile, columns: Sequence[str] | None) -> None:
        self._footer_hash = _hash_footer(file)
        try:
            with as_data_error("its footer is damaged"):
                parquet = pq.ParquetFile(
                    pa.PythonFile(file, "r"),
                    buffer_size=_READ_BUFFER,
                    pre_buffer=False,
                    page_checksum_verification=True,
                )
                super().__init__(file, Schema(parquet.schema_arrow, columns))
        except DataError as error:
            raise DataError(_why_unreadable(file) or error.reason) from None
        self._reader, self._columns = parquet.reader, parquet.schema
        footer = parquet.metadata
        groups = map(footer.row_group, range(footer.num_row_groups))
        self._groups = [(number, group) for number, group in enumerate(groups) if group.num_rows]
        count = self._schema.leaf_count
        if count != footer.num_columns or any(
            group.num_columns != count or not 0 < group.num_rows < 2**40
            for _, group in self._groups
        ):
            raise DataError("its footer is damaged: its row groups do not fit its schema")
        self._rows = sum(group.num_rows for _, group in self._groups)
        self._first_row = 0

    def describe(self) -> dict[str, Any]:
        indexed, sizes = [], []
        for leaf in self._schema.leaves:
            with as_data_error("its footer is damaged"):
                chunks = [self._chunk(group, leaf.number) for _, group in self._groups]
            size = min(sum(max(chunk.size, 0) for chunk in chunks), 2**62)
            is_large = self._is_flat(leaf) and (leaf.is_file or size >= _LARGE_VALUE * self._rows)
            indexed.append(list(map(list, chunks)) if is_large else None)
            sizes.append(size)
        own = {"rows": self._rows, "footer_hash": self._footer_hash}
        return super().describe() | own | {"chunks": indexed, "bytes": sizes}

    def seek(self, row: int) -> int:
        self._first_row = 0
        for _, group in self._groups:
            if row < self._first_row + group.num_rows:
                # Start at the batch with the row before. If that row is damaged, the rest of its
                # group was lost in the run that is resumed, and must be lost in this one too.
                before = max(row - 1 - self._first_row, 0)
                step = self._rows_of_batch(group.num_rows, self._chunks(group, self._schema.leaves))
                self._first_row += before - before % step
                break
            self._first_row += group.num_rows
        chosen = self._chosen([])
        self._batches = self._read(chosen, self._schema.flat_schema(chosen))
        return self._first_row

    def _read(self, chosen: list[int], schema: Any) -> Iterator[Any]:
        leaves = [self._schema.leaves[position] for position in chosen]
        end = 0
        for number, group in self._groups:
            end += group.num_rows
            if end <= self._first_row:
                continue
            left = min(group.num_rows, end - self._first_row)
            try:
                with as_data_error("pyarrow cannot read it"):
                    for arrays in self._read_group(number, group, leaves, group.num_rows - left):
                        batch = pa.RecordBatch.from_arrays(arrays, schema=schema)
                        left -= batch.num_rows
                        yield batch
            except DataError as error:
                yield Damage(left, f"row group {number} is damaged: {error.reason}")

    def _read_group(
        self, number: int, group: Any, leaves: list[Leaf], start: int
    ) -> Iterator[list[Any]]:
        """Yields an array for each leaf, a batch at a time. A batch must begin at row `start`."""
        chunks = self._chunks(group, leaves)
        rows = group.num_rows
        large = {
            leaf.number: leaf
            for leaf in leaves
            if self._is_flat(leaf) and chunks[leaf.number].size >= _LARGE_VALUE * rows
        }
        small = {n: chunk for n, chunk in sorted(chunks.items()) if n not in large}
        step = self._rows_of_batch(rows, chunks)
        self._prefetch(list(small.values()))
        batches = itertools.islice(self._through_pyarrow(number, small, step), start // step, None)
        cells = {
            n: self._large_cells(number, chunks[n], leaf, start, step) for n, leaf in large.items()
        }
        # pyarrow leaves out the top-level columns of which it reads nothing.
        tops = sorted({leaf.column for leaf in leaves if leaf.number not in large})
        positions = {column: position for position, column in enumerate(tops)}
        for first in range(start, rows, step):
            batch = _next_rows(batches, min(step, rows - first)) if small else None
            yield [
                _next_rows(cells[leaf.number], min(step, rows - first))
                if batch is None or leaf.number in large
                else extract(batch.column(positions[leaf.column]), leaf, leaf.route)
                for leaf in leaves
            ]

    def _large_cells(
        self, number: int, chunk: _Chunk, leaf: Leaf, start: int, step: int
    ) -> Iterator[Any]:
        """Yields a column's values. One page may hold gigabytes, which pyarrow would read whole."""
        cells, done = _core.ChunkCells(self._file.table, list(chunk), start), start // step
        try:
            for first in range(start, chunk.values, step):
                yield _to_strings(leaf.type, *cells.take(min(step, chunk.values - first)))
                done += 1
        except NotImplementedError:  # Its codec or encoding needs pyarrow.
            batches = self._through_pyarrow(number, {leaf.number: chunk}, step)
            for batch in itertools.islice(batches, done, None):
                yield extract(batch.column(0), leaf, leaf.route)

    def _through_pyarrow(self, number: int, chunks: dict[int, _Chunk], step: int) -> Iterator[Any]:
        checks = _PageChecks(self._file, list(chunks.values()))
        batches = self._reader.iter_batches(step, [number], list(chunks), use_threads=False)
        while True:
            self._file.inspect = checks  # Several of these generators take turns.
            if (batch := next(batches, None)) is None:
                return
            yield batch

    def _prefetch(self, chunks: list[_Chunk]) -> None:
        """Reads neighbouring chunks in one request, for both the page check and pyarrow."""
        ranges: list[list[int]] = []
        total = 0
        for chunk in sorted(chunks, key=lambda chunk: chunk.start):
            start, end = chunk.start, chunk.start + chunk.stored_size
            if not 0 <= start < end <= self._file.size or total + end - start > _MOST_PREFETCHED:
                continue
            if not ranges or start > ranges[-1][1] + _WIDEST_GAP:
                ranges.append([start, start])
            total += max(end - ranges[-1][1], 0)
            ranges[-1][1] = max(ranges[-1][1], end)
        self._file.prefetched = []
        self._file.prefetched = [
            (start, self._file.read_at(start, end - start)) for start, end in ranges
        ]

    def _rows_of_batch(self, rows: int, chunks: dict[int, _Chunk]) -> int:
        row_bytes = sum(max(chunk.size, 0) for chunk in chunks.values()) // rows
        # The footer counts a repeated string once, but any row may repeat the dictionary's largest.
        dictionaries = sum(
            chunk.data_offset - chunk.start
            for number, chunk in chunks.items()
            if self._columns.column(number).physical_type == "BYTE_ARRAY"
        )
        most = max(min(8 * _BATCH_BYTES // (dictionaries + 1), _BATCH_ROWS), 128)
        return min(max(_BATCH_BYTES // (row_bytes + 1), 1), most)

    def _is_flat(self, leaf: Leaf) -> bool:
        """Whether each row has one string, or a null."""
        column = self._columns.column(leaf.number)
        return bool(
            column.physical_type == "BYTE_ARRAY"
            and column.max_repetition_level == 0
            and len(leaf.parquet_columns) == 1
            and leaf.type in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary())
        )

    def _chunks(self, group: Any, leaves: list[Leaf]) -> dict[int, _Chunk]:
        return {
            number: self._chunk(group, number) for leaf in leaves for number in leaf.parquet_columns
        }

    def _chunk(self, group: Any, number: int) -> _Chunk:
        chunk = group.column(number)
        if chunk.file_path:
            raise DataError("it holds only the metadata of other files; pass those")
        return _Chunk(
            chunk.dictionary_page_offset or 0,
            chunk.data_page_offset,
            chunk.total_compressed_size,
            chunk.total_uncompressed_size,
            chunk.num_values,
            chunk.compression,
            self._columns.column(number).max_definition_level,
        )


def _hash_footer(file: EngineFile) -> int:
    """Returns a hash of the footer as it is stored, and leaves it in memory for pyarrow."""
    count = min(file.size, _USUAL_FOOTER)
    tail = file.read_at(file.size - count, count)
    size = int.from_bytes(bytes(tail[-8:-4]), "little") + 8
    if bytes(tail[-4:]) == PARQUET_MAGIC and count < size <= file.size:
        tail = np.concatenate([file.read_at(file.size - size, size - count), tail])
    file.prefetched = [(file.size - len(tail), tail)]
    return int.from_bytes(hashlib.sha256(tail[-size:]).digest()[:7], "little")


def _next_rows(batches: Iterator[Any], count: int) -> Any:
    batch = next(batches, ())
    if len(batch) != count:
        raise DataError("a column has fewer or more values than the footer states")
    return batch


def _to_strings(kind: Any, flags: Any, offsets: Any, content: Any) -> Any:
    if kind in (pa.string(), pa.binary()):
        if offsets[-1] >= 2**31:
            raise DataError("a few of its values take over 2 GiB")
        offsets = offsets.astype(np.int32)
    buffers = (np.packbits(flags, bitorder="little"), offsets, content)
    return pa.Array.from_buffers(kind, len(flags), list(map(pa.py_buffer, buffers)))


def _why_unreadable(file: EngineFile) -> str:
    """Returns why a file has no footer, or "" if it seems to have one."""
    head = file.head()
    if head.startswith(b"PARE"):
        return "it is encrypted, which is not supported"
    if head.startswith((b"ARROW1", b"\xff" * 4)):
        return "it is not a Parquet file, but an Arrow file; use Arrow"
    if not head.startswith(PARQUET_MAGIC):
        return f"it is not a Parquet file: {describe_start(file)}"
    if file.size < 12 or bytes(file.read_at(file.size - 4, 4)) != PARQUET_MAGIC:
        return f"it is cut off: its {file.size} bytes do not end with a footer"
    return ""
