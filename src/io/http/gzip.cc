#include "io/http/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>
#include <new>
#include <string>

#include "core/threads/interrupt.h"
#include "feedline/error.h"
#include "io/http/download.h"

namespace feedline::remote {

bool has_gzip_name(std::string_view url) { return url.ends_with(".gz") || url.ends_with(".tgz"); }

Array decode_gzip(const Array& stored, int64_t at_most) {
  const std::string_view bytes(stored.data<char>(), stored.byte_size());
  if (!bytes.starts_with("\x1f\x8b")) return Array::from_bytes(bytes.substr(0, at_most));
  z_stream stream{.next_in = stored.data<Bytef>(), .avail_in = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  constexpr uInt kStep = 1 << 18;
  std::string decoded;
  while (std::ssize(decoded) < at_most) {
    check_interrupt();
    check_sample_size(std::ssize(decoded));
    decoded.resize(decoded.size() + kStep);
    stream.next_out = reinterpret_cast<Bytef*>(decoded.data() + decoded.size() - kStep);
    stream.avail_out = kStep;
    const int result = inflate(&stream, Z_NO_FLUSH);
    decoded.resize(decoded.size() - stream.avail_out);
    if (result == Z_STREAM_END && stream.avail_in == 0) break;
    if (result == Z_STREAM_END) {
      inflateReset(&stream);  // Another member follows.
    } else if (result != Z_OK) {
      throw DataError("it is stored with Content-Encoding: gzip, and that gzip is damaged");
    }
  }
  return Array::from_bytes(std::string_view(decoded).substr(0, at_most));
}

}  // namespace feedline::remote
