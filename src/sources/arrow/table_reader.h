#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "feedline/value.h"
#include "io/file.h"
#include "sources/arrow/c_data.h"

namespace feedline::arrow {

/// Reads one Parquet or Arrow file with pyarrow, which the Python front end provides. See
/// python/feedline/sources/_tables_reader.py. One thread at a time may use it.
///
/// Its functions throw ConfigError if pyarrow or a column is missing, and DataError with the cause
/// if the file is bad.
class TableReader {
 public:
  /// `file` must outlive the reader. `format` is "Parquet" or "Arrow". `columns` is null for all.
  using Opener = std::function<std::unique_ptr<TableReader>(
      const InputFile& file, std::string_view format, const Value& columns)>;
  static void set_opener(Opener opener);
  static std::unique_ptr<TableReader> open(const InputFile& file, std::string_view format,
                                           const Value& columns);

  /// Some rows, or the rest of a damaged row group.
  struct Batch {
    const CArray* arrays = nullptr;  ///< It is null if the rows are lost.
    int64_t lost_rows = 0;
    std::string damage = {};
  };

  virtual ~TableReader() = default;

  /// Returns what `TableSchema` takes, and:
  /// - "layout": for Arrow, the file's own layout for `RecordBatches`, or null if it has none;
  /// - "rows" and "footer_hash": for Parquet, the number of rows, and a hash of the stored footer;
  /// - "chunks": for each leaf, its Parquet column chunks if it is worth an index, or null;
  /// - "bytes": for each leaf, roughly its unpacked size, or 0 if that is unknown.
  virtual Value describe() = 0;
  /// Returns the layout of batches that hold all leaves but those whose numbers are `skipped`.
  virtual Value layout(const Value& skipped) = 0;
  /// Writes those batches in Arrow's streaming format.
  virtual void unpack(const Value& skipped, const std::function<void(std::string_view)>& write) = 0;

  /// Makes `next` give batches with all leaves. Returns the number of the first row that they hold,
  /// which is at most `row`.
  virtual int64_t seek(int64_t row) = 0;
  /// Returns the next batch, which lasts until the next call, or nothing at the end.
  virtual std::optional<Batch> next() = 0;
};

}  // namespace feedline::arrow
