// No Arrow file makes the scan or the reading of a cell unsafe, and a scan's stored form gives the
// same cells. The layout is that of the seeds from make_seeds.py.

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "require.h"
#include "sources/arrow/ipc_scan.h"

namespace feedline::arrow {
namespace {

using fuzz::require;

// More rows would only make each run slower.
constexpr int64_t kRowsRead = 40;
// Each column of the seeds is one leaf.
constexpr std::string_view kLayout = R"([
  [["int16", 0, 0, 0]],
  [["bool", 1, 2, 0]],
  [["struct", 2, 4, 0], ["string", 3, 5, 4]],
  [["list", 4, 8, 8], ["fixed list", 5, 10, 2], ["float32", 6, 11, 0]],
  [["list", 7, 13, 4], ["string", 8, 15, 8]],
  [["fixed string", 9, 18, 3]],
  [["null", 10, 20, 0]]])";

std::optional<Cell> read_cell(const RecordBatches& batches, int64_t leaf, int64_t row) {
  try {
    return batches.read(leaf, row, nullptr);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

void check(std::string_view file) {
  static const Value kLeaves = Value::parse(kLayout);
  RecordBatches batches(kLeaves);
  try {
    MemoryReader bytes(file);
    // Every buffer is kept, so that reading needs no file.
    if (!scan_ipc(bytes, {.bytes_per_row_always_kept = INT64_MAX}, batches)) return;
  } catch (const DataError&) {
    return;
  }
  Packer packer;
  batches.pack(packer);
  Unpacker unpacker(packer.block());
  RecordBatches loaded(kLeaves);
  loaded.unpack(unpacker);
  require(loaded.rows() == batches.rows(), "the stored form has the rows");

  const int64_t step = std::max<int64_t>(batches.rows() / kRowsRead, 1);
  for (int64_t row = 0; row < batches.rows(); row += step) {
    for (int64_t leaf = 0; leaf < std::ssize(kLeaves.as_list()); ++leaf) {
      const std::optional<Cell> cell = read_cell(batches, leaf, row);
      const std::optional<Cell> again = read_cell(loaded, leaf, row);
      require(cell.has_value() == again.has_value(), "the stored form has the damage");
      if (!cell || !again) continue;
      require(cell->values.byte_size() <= file.size() * 8, "a cell comes from the file");
      require(cell->to_value().to_json() == again->to_value().to_json(), "the cells agree");
      cell->shape();
    }
  }
}

}  // namespace
}  // namespace feedline::arrow

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  feedline::arrow::check({reinterpret_cast<const char*>(data), size});
  return 0;
}
