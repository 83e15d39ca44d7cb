#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "sources/arrow/decoded_image.h"
#include "sources/arrow/record_batches.h"
#include "sources/arrow/table_fields.h"

namespace feedline::arrow {

/// Makes the samples of a Hugging Face `Dataset` from its Arrow table, with no call into Python.
/// They equal those that `ItemReader` makes of its items, which serves the rows that this declines.
/// Any number of threads may use its const functions.
class DatasetReader {
 public:
  /// `description` comes from python/feedline/sources/_hugging_face_native.py. `rows` has the
  /// table's row for each sample, unless they are the same. `table` owns the memory of the batches.
  DatasetReader(const Value& description, std::optional<std::vector<int64_t>> rows,
                std::shared_ptr<void> table);

  void add(const CArray& batch) { batches_.add(batch, Buffer::Place::kMapped); }

  // These two return nothing for a row that is unusual or bad. They throw DataError if the table
  // itself cannot be read, since Python would then be killed by SIGBUS.

  std::optional<Sample> read(int64_t index) const;
  /// Returns a sample with only the field that `cell_of` needs for `column`.
  std::optional<Sample> read_for_column(std::string_view column, int64_t index) const;

 private:
  std::optional<Sample> read_fields(std::span<const TableField> fields, int64_t index) const;
  std::optional<Field> finish(const TableField& field, StoredField stored) const;

  TableSchema schema_;
  Sample names_;  ///< The fields, without values.
  Named<ImageColumn> decoded_;
  RecordBatches batches_;
  std::optional<std::vector<int64_t>> rows_;
  std::shared_ptr<void> table_;
};

}  // namespace feedline::arrow
