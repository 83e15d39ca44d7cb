#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sources/arrow/record_batches.h"
#include "sources/arrow/table_fields.h"
#include "sources/arrow/table_options.h"
#include "sources/arrow/table_reader.h"
#include "sources/parquet/cell_index.h"
#include "sources/records/shard.h"

namespace feedline::arrow {

/// One Parquet or Arrow file, whose rows can be read in any order, by any thread.
///
/// A Parquet column of large values is read in place, through its `CellIndex`, and so is an Arrow
/// file that is not compressed. pyarrow unpacks all else once, as Arrow record batches: into memory
/// if they are small, and otherwise into the shard cache.
class TableFile {
 public:
  /// Indexes the file, unless the cache has the result. It keeps about `memory_budget` bytes of
  /// small columns in memory. Throws ConfigError or DataError, without the file's name.
  TableFile(const FoundFile& found, const TableOptions& options, int64_t memory_budget,
            CopyLease& lease);

  const std::string& path() const { return original_->path(); }
  const TableSchema& schema() const { return *schema_; }
  const ListedFiles& listed_files() const { return listed_files_; }
  int64_t rows() const { return rows_; }
  uint64_t fingerprint() const { return fingerprint_; }
  std::optional<uint64_t> stamp() const { return original_->stamp(); }
  /// Returns the cause of each damage that was found on opening.
  std::vector<std::string> damage() const;
  /// Returns the paths of the files whose bytes a row lacks. It reads no file's bytes.
  std::vector<std::string> listed_paths(int64_t row) const;

  /// Throws DataError if the cell is damaged, or the file has changed.
  StoredField read(const TableField& field, int64_t row) const;

 private:
  /// Where the record batches lie, which hold the leaves that have no index.
  enum class BatchLocation : uint8_t { kInPlace, kInMemory, kInCopy };

  void index(const InputFile& file, TableReader& reader, int64_t memory_budget);
  Value index_large_leaves(const InputFile& file, const List& chunks);
  bool unpack_into_memory(TableReader& reader, int64_t memory_budget);
  void open_copy(InputFile file, const TableOptions& options, int64_t memory_budget,
                 CopyLease& lease);
  std::string serialize() const;
  bool deserialize(std::string_view bytes);
  Cell read_leaf(int64_t leaf, int64_t row, RecordBatches::Strings strings) const;

  ListedFiles listed_files_;
  /// The schema's description, the "layout" of the batches, and the leaves "skipped" by them.
  Value description_;
  std::unique_ptr<TableSchema> schema_;
  int64_t rows_ = 0;
  uint64_t fingerprint_ = 0;
  std::vector<std::unique_ptr<parquet::CellIndex>> indexes_;  ///< For each leaf, or null.
  BatchLocation batch_location_ = BatchLocation::kInPlace;
  RecordBatches batches_;
  /// The fields of files in which some row may have a path and no bytes.
  std::vector<const TableField*> fields_with_paths_;
  std::unique_ptr<Shard> original_;
  std::unique_ptr<Shard> copy_;
};

/// Reads a column chunk as `TableReader::describe` lists it.
parquet::ColumnChunk to_column_chunk(const Value& listed);
/// Returns where a chunk ends, or the file if that comes first.
int64_t end_within(const parquet::ColumnChunk& chunk, int64_t file_size);

}  // namespace feedline::arrow
