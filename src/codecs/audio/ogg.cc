// Ogg Vorbis and Ogg Opus. This file checks the pages (RFC 3533), and libsndfile decodes them.

#include <isa-l/crc.h>

#include <optional>

#include "codecs/audio/codec.h"
#include "codecs/audio/sndfile.h"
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

// Returns nothing unless a whole page with the right checksum starts at `offset`.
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

// Rejects a file that is cut off, has a damaged page, or is a chain of streams. For each of those,
// libsndfile would silently return only a part of the audio.
void check_pages(FileBytes& bytes) {
  // The last page of the first stream. Other streams may be interleaved.
  std::optional<OggPage> last;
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

std::shared_ptr<Decoder> open_ogg(FileBytes bytes) {
  if (bytes.earlier_scan() == nullptr) check_pages(bytes);
  return open_with_sndfile(std::move(bytes));
}

const Codec kCodec{
    .name = "Ogg",
    .extensions = {"ogg", "oga", "opus"},
    .is_lossy = true,
    .recognizes = [](std::string_view head) { return head.starts_with("OggS"); },
    .open = open_ogg,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
