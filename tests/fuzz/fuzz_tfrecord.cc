// The frames that a scan finds tile the file, packed or not, and their table survives the cache.

#include <isa-l/crc.h>

#include <bit>
#include <cstring>

#include "core/text.h"
#include "feedline/error.h"
#include "io/inflate.h"
#include "require.h"
#include "sequential_bytes.h"
#include "sources/records/framing.h"

namespace feedline {
namespace {

// No mutation would hit a checksum by chance.
std::string with_valid_lengths(std::string file) {
  for (uint64_t at = 0, length = 0; at + 12 <= file.size() && length < file.size();
       at += length + 16) {
    std::memcpy(&length, &file[at], sizeof length);
    const uint32_t crc = ~crc32_iscsi(reinterpret_cast<unsigned char*>(&file[at]), 8, ~0U);
    const uint32_t masked = std::rotr(crc, 15) + 0xa282ead8U;
    std::memcpy(&file[at + 8], &masked, sizeof masked);
  }
  return file;
}

void check_stream(std::string_view file) try {
  fuzz::SequentialBytes reader(file);
  int64_t end = 0;
  split_frames(reader, 0, [&](int64_t offset, std::string_view frame) {
    fuzz::require(offset == end && frame == file.substr(offset, frame.size()), "frames adjoin");
    end += std::ssize(frame);
  });
  fuzz::require(end == std::ssize(file), "the streamed frames end with the file");
} catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is fine
}

void check(std::string_view file) try {
  check_stream(file);
  const Array unpacked = is_compressed(file) ? inflate_bytes(file) : Array::from_bytes(file);
  file = as_text(unpacked);
  MemoryReader reader(file);
  const ShardTable table = scan_frames(reader);
  fuzz::require(table.offset(table.samples()) == reader.end(), "the frames end with the file");
  const auto loaded = ShardTable::deserialize(table.serialize(1), 1);
  fuzz::require(loaded && loaded->fingerprint(0) == table.fingerprint(0), "the table loads");
  for (int64_t i = 0; i < table.samples(); ++i) {
    const std::string_view frame =
        file.substr(table.offset(i), table.offset(i + 1) - table.offset(i));
    fuzz::require(unframe(frame).size() + 16 == frame.size(), "a record fills its frame");
  }
} catch (const DataError&) {  // NOLINT(bugprone-empty-catch): a refusal is fine
}

}  // namespace
}  // namespace feedline

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string file(data, data + size);
  feedline::check(file);
  feedline::check(feedline::with_valid_lengths(file));
  return 0;
}
