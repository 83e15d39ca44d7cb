// A column chunk's index and its reader agree on every cell, and no edit of a stored index makes it
// unsafe. The input is the codec, the greatest definition level, the number of values in two bytes,
// a byte that picks a row to start at, and then the pages.

#include <algorithm>
#include <vector>

#include "core/binary.h"
#include "core/hash.h"
#include "core/text.h"
#include "require.h"
#include "sources/parquet/cell_index.h"
#include "sources/parquet/cell_reader.h"
#include "sources/parquet/page_header.h"

namespace feedline::parquet {
namespace {

using fuzz::require;

constexpr size_t kSettingBytes = 5;
// More rows would only make each run slower.
constexpr int64_t kRowsCompared = 200;

std::optional<Array> read_cell(std::string_view file, const CellIndex& index, int64_t row) {
  const std::optional<CellLocation> location = index.locate(row);
  if (!location) return std::nullopt;
  require(location->offset + location->stored_size <= std::ssize(file), "a cell lies in the file");
  Array cell =
      location->decode(Array::from_bytes(file.substr(location->offset, location->stored_size)));
  require(cell.size() == location->size, "a cell has the size that the index says");
  return cell;
}

void compare(std::string_view file, const ColumnChunk& chunk, const std::optional<CellIndex>& index,
             int64_t first_row) {
  MemoryReader bytes(file);
  CellReader reader(bytes, chunk, first_row);
  const int64_t end = std::min(chunk.values, first_row + kRowsCompared);
  for (int64_t row = first_row; row < end; ++row) {
    std::optional<Array> cell;
    try {
      cell = reader.next();
    } catch (const UnsupportedPage&) {
      return;
    } catch (const DamagedPage&) {
      return require(!index || !index->damage().empty(), "the index finds the reader's damage");
    }
    try {
      if (!index) continue;
      const std::optional<Array> indexed = read_cell(file, *index, row);
      require(cell ? indexed && as_text(*indexed) == as_text(*cell) : !indexed, "the cells agree");
    } catch (const DamagedPage&) {
      require(!index->damage().empty(), "a damaged row has a cause");
    }
  }
}

void edit_stored_index(std::string_view file, const CellIndex& index) {
  std::string bytes = index.serialize();
  const std::optional<CellIndex> loaded = CellIndex::deserialize(bytes);
  require(loaded && loaded->serialize() == bytes, "the index loads");

  const uint64_t choice = hash(file);
  bytes[(choice >> 8) % bytes.size()] = static_cast<char>(choice);
  const std::optional<CellIndex> edited = CellIndex::deserialize(bytes);
  for (int64_t row = 0; edited && row < std::min(edited->rows(), kRowsCompared); ++row) try {
      const std::optional<CellLocation> location = edited->locate(row);
      if (!location || location->offset + location->stored_size > std::ssize(file)) continue;
      read_cell(file, *edited, row);
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is fine
    }
}

void check(std::string_view file) {
  const auto setting = [&](size_t at) { return static_cast<uint8_t>(file[at]); };
  const ColumnChunk chunk{
      .offset = kSettingBytes,
      .stored_size = std::ssize(file.substr(kSettingBytes)),
      // The high bits of the level let runs claim billions of values.
      .values = int64_t{load_little_endian<uint16_t>(&file[2])} << (setting(1) >> 3),
      .codec = static_cast<Codec>(setting(0) % 6),
      .max_definition_level = setting(1) % 8};
  MemoryReader bytes(file);
  std::optional<CellIndex> index(std::in_place);
  if (!index->add_chunk(bytes, chunk)) {
    require(index->rows() == 0 && index->memory_bytes() == 0, "a refusal leaves nothing behind");
    index.reset();
  }
  try {
    PageHeaders(bytes, chunk).check_sizes();
  } catch (const DamagedPage&) {
    require(!index || !index->damage().empty() || chunk.codec > Codec::kSnappy,
            "the index finds a false size");
  }
  compare(file, chunk, index, 0);
  compare(file, chunk, index, chunk.values * setting(4) / 256);
  if (!index) return;
  require(index->rows() == chunk.values, "every row is indexed");
  edit_stored_index(file, *index);
}

}  // namespace
}  // namespace feedline::parquet

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size >= feedline::parquet::kSettingBytes) {
    feedline::parquet::check({reinterpret_cast<const char*>(data), size});
  }
  return 0;
}
