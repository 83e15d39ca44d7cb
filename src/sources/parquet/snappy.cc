#include "sources/parquet/snappy.h"

#include "core/text.h"
#include "feedline/error.h"

namespace feedline::parquet {

Array decompress_from(const SnappyEntry& entry, const Array& stored, int64_t size) {
  const auto require = [](bool holds) {
    if (!holds) throw DataError("the file has changed since it was indexed");
  };
  const Array whole(DType::kUint8, {entry.skip + size});
  SnappyElement pending = entry.pending;
  std::string_view in = as_text(stored);
  std::string_view history = entry.history;
  char* out = whole.data<char>();
  const char* start = out;
  const char* end = out + entry.skip + size;
  decompress_snappy(pending, in, start, out, end, [&](char* to, size_t count, size_t) {
    require(count <= history.size());
    history.remove_prefix(history.copy(to, count));
    return start;
  });
  require(out == end && in.empty() && history.empty());
  // A small value should not keep the larger part before it alive.
  const std::string_view value = as_text(whole).substr(entry.skip);
  return entry.skip > size ? Array::from_bytes(value) : slice_bytes(whole, value);
}

}  // namespace feedline::parquet
