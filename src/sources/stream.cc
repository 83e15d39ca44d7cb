#include "sources/stream.h"

#include "core/fail.h"

namespace feedline {
namespace {

[[noreturn]] void refuse_numbered_use() {
  throw ConfigError(
      "a stream has no length and no numbered samples, which this needs; open the source without "
      "streaming=True");
}

}  // namespace

std::string Stream::name(int64_t index) const {
  return fmt::format("{}, sample {}", shard_name(index >> kNumberBits),
                     static_cast<uint32_t>(index));
}

int64_t Stream::size() const { refuse_numbered_use(); }

Sample Stream::read(int64_t /*index*/) const { refuse_numbered_use(); }

Value Stream::cell(std::string_view /*column*/, int64_t /*index*/) const { refuse_numbered_use(); }

void Stream::check_file_size(const ShardCursor& cursor, int64_t size) {
  if (cursor.file_size == 0 || cursor.file_size == size) return;
  fail<DataError>(
      "the file has changed since its first samples were read: it had {} bytes, and "
      "now has {}",
      cursor.file_size, size);
}

}  // namespace feedline
