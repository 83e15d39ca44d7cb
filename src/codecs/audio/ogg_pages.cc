// Walks the pages of an Ogg file, as RFC 3533 lays them out.

#include <isa-l/crc.h>

#include <optional>

#include "codecs/audio/containers.h"
#include "core/fail.h"

namespace feedline::audio {
namespace {

constexpr int64_t kPageHeaderBytes = 27;
constexpr int kBeginsStream = 2;
constexpr int kEndsStream = 4;

struct OggPage {
  int64_t size;
  int flags;
  bool has_audio;
  uint64_t stream;
  uint64_t number;
};

// Nothing unless a whole page with the right checksum starts there.
std::optional<OggPage> read_page(FileBytes& bytes, int64_t offset) {
  const auto field = [&](int64_t at, int width) {
    return bytes.number_at(offset + at, width, std::endian::little);
  };
  if (bytes.at(offset, 4) != "OggS") return std::nullopt;
  const auto segments = static_cast<int64_t>(field(26, 1));
  int64_t size = kPageHeaderBytes + segments;
  for (const char length : bytes.at(offset + kPageHeaderBytes, segments)) {
    size += static_cast<uint8_t>(length);
  }
  if (offset + size > bytes.size()) return std::nullopt;
  const OggPage page{size, static_cast<int>(field(5, 1)), static_cast<int64_t>(field(6, 8)) > 0,
                     field(14, 4), field(18, 4)};
  const uint64_t checksum = field(22, 4);
  std::string content = bytes.at(offset, size);
  content.replace(22, 4, 4, '\0');
  // ISA-L inverts the checksum before and after, and Ogg does not.
  if (~crc32_ieee(~0U, reinterpret_cast<const uint8_t*>(content.data()), size) != checksum) {
    return std::nullopt;
  }
  return page;
}

[[noreturn]] void refuse_chain() {
  throw DataError(
      "the file is a chain of several Ogg streams, which is not supported; convert it to FLAC or "
      "WAV");
}

}  // namespace

void check_ogg_pages(FileBytes& bytes) {
  std::optional<OggPage> last;  // Of the first stream. Others may run beside it.
  bool is_past_first_pages = false;
  int64_t offset = 0;
  while (const std::optional<OggPage> page = read_page(bytes, offset)) {
    const bool begins_stream = (page->flags & kBeginsStream) != 0;
    if (begins_stream && is_past_first_pages) refuse_chain();
    is_past_first_pages = !begins_stream;
    if (!last || page->stream == last->stream) {
      // A recording of a broadcast skips from the headers to where the listener joined.
      if (last && last->has_audio && page->number > last->number + 1) {
        fail<DataError>("the file is damaged: an Ogg page is missing at byte {}", offset);
      }
      last = page;
    }
    offset += page->size;
  }
  if (!last || (last->flags & kEndsStream) == 0) {
    fail<DataError>("the file is cut off or damaged at byte {}, before the end of its Ogg stream",
                    offset);
  }
  // Tags may follow the stream, and another stream may follow them.
  constexpr int64_t kLongestTags = 1 << 20;
  if (bytes.at(offset, kLongestTags).find(std::string_view("OggS\0\2", 6)) != std::string::npos) {
    refuse_chain();
  }
}

}  // namespace feedline::audio
