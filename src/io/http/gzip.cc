#include "io/http/gzip.h"

#include <algorithm>

#include "core/text.h"
#include "io/http/download.h"
#include "io/inflate.h"

namespace feedline::remote {

bool has_gzip_name(std::string_view url) { return url.ends_with(".gz") || url.ends_with(".tgz"); }

Array decode_gzip(const Array& stored, int64_t at_most) {
  const std::string_view bytes = as_text(stored);
  if (!bytes.starts_with("\x1f\x8b")) return Array::from_bytes(bytes.substr(0, at_most));
  MemoryReader reader(bytes);
  std::string decoded;
  try {
    inflate_stream(
        reader, [&](std::string_view piece) { decoded += piece; },
        std::min(at_most, kMaxFileBytes + 1));
  } catch (const DataError&) {
    throw DataError("it is stored with Content-Encoding: gzip, and that gzip is damaged");
  }
  check_sample_size(std::ssize(decoded));
  return Array::from_bytes(decoded);
}

}  // namespace feedline::remote
