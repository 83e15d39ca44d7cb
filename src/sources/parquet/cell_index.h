#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/byte_reader.h"
#include "sources/parquet/cell_location.h"
#include "sources/parquet/column_chunk.h"

namespace feedline::parquet {

/// Where the cells of one file's BYTE_ARRAY column lie, so that each takes one read. The column
/// must have no repetition levels. It takes 16 bytes a value, or 32 and a little more with Snappy.
/// Any number of threads may use its const functions.
class CellIndex {
 public:
  /// Walks a chunk in bounded memory, and appends its `chunk.values` rows. A `FileReader` should
  /// end where the chunk does, so that it reads no further.
  ///
  /// Returns false if the chunk cannot be indexed: for its codec or encoding, or because its values
  /// are so short that the index would outgrow them. Throws DataError if the file cannot be read,
  /// or no file can have that number of values. In both cases the index stays as it was.
  ///
  /// Damage does not throw, but makes damaged rows: those of a damaged page, all that follow a
  /// damaged header, or the whole chunk's if its pages' numbers of values do not add up.
  [[nodiscard]] bool add_chunk(ByteReader& file, const ColumnChunk& chunk);
  /// Frees spare memory, after the last chunk.
  void shrink();

  int64_t rows() const { return rows_; }
  /// Returns nothing for a null. Throws DataError with the cause and offset for a damaged row. The
  /// result refers to the index's memory.
  std::optional<CellLocation> locate(int64_t row) const;
  /// Returns the cause and offset of each damage that was found.
  const std::vector<std::string>& damage() const { return damage_; }

  int64_t memory_bytes() const;

  /// Serializes the index for the cache, which adds its own checksum.
  std::string serialize() const;
  /// Returns nothing if the bytes are not a consistent index.
  static std::optional<CellIndex> deserialize(std::string_view bytes);

 private:
  class Builder;

  /// Rows from `first_row` up to the next run's.
  struct Run {
    enum class Kind : uint32_t {  // NOLINT(performance-enum-size): padding would be serialized
      kNull,
      kConsecutive,  ///< The values from number `target` on.
      kRepeated,     ///< Value number `target` in each row.
      kDamaged,      ///< `target` is the number of the message.
    };

    int64_t first_row;
    uint32_t target;
    Kind kind;
  };

  struct Range {
    int64_t offset;
    uint32_t stored_size;
    uint32_t size;
  };

  /// A compact `SnappyEntry`.
  struct Entry {
    uint32_t pending_length;
    uint32_t history_start;
    uint16_t pending_distance;
    uint16_t history_size;
    uint16_t skip;
    uint16_t is_compressed;
  };

  bool is_consistent() const;

  int64_t rows_ = 0;
  int64_t stored_bytes_ = 0;  ///< The size of the chunks so far.
  std::vector<Run> runs_;
  std::vector<Range> ranges_;   ///< One for each value.
  std::vector<Entry> entries_;  ///< One for each value, or fewer if the last are uncompressed.
  std::string histories_;
  std::vector<std::string> damage_;
};

}  // namespace feedline::parquet
