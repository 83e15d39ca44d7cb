#include "codecs/audio/data_size.h"

#include <algorithm>
#include <array>

#include "core/fail.h"

namespace feedline::audio {
namespace {

constexpr int kMaxChunks = 1000;

// A program that writes to a pipe cannot go back to the header, so it states a size near the
// largest possible, often less the header or rounded to whole frames. SoX's for AIFF is 0x7F000000.
bool is_placeholder(uint64_t size) {
  constexpr uint64_t kSlack = 1 << 17;
  constexpr std::array<uint64_t, 3> kLimits{0x7F000000, uint64_t{1} << 31, uint64_t{1} << 32};
  return size >= uint64_t{1} << 62 || std::ranges::any_of(kLimits, [&](uint64_t limit) {
           return size + kSlack >= limit && size <= limit + kSlack;
         });
}

// Tells the metadata after an empty clip from audio that the header does not count.
bool is_chunk_at(FileBytes& bytes, int64_t offset, std::endian order) {
  if (bytes.at(offset, 3) == "TAG" || bytes.at(offset, 3) == "ID3") return true;
  const auto is_printable = [](char letter) { return letter >= ' ' && letter <= '~'; };
  return std::ranges::all_of(bytes.at(offset, 4), is_printable) &&
         offset + 8 + static_cast<int64_t>(bytes.number_at(offset + 4, 4, order)) <= bytes.size();
}

}  // namespace

std::optional<SizeField> find_audio_chunk(FileBytes& bytes, const ChunkLayout& layout) {
  int64_t start = layout.first_chunk;
  for (int chunk = 0; chunk < kMaxChunks; ++chunk) {
    const int64_t size_at = start + layout.name_width;
    const int64_t body = size_at + layout.size_width;
    if (body > bytes.size()) break;
    const int64_t counts_from = layout.size_includes_header ? start : body;
    if (bytes.at(start, 4) == layout.audio_chunk) {
      return SizeField{size_at, layout.size_width, layout.order, counts_from,
                       body + layout.bytes_before_audio};
    }
    const auto size = static_cast<int64_t>(std::min<uint64_t>(
        bytes.number_at(size_at, layout.size_width, layout.order), bytes.size()));
    start = counts_from + (size + layout.alignment - 1) / layout.alignment * layout.alignment;
  }
  return std::nullopt;
}

void refuse_cut_off(uint64_t stated, int64_t present) {
  fail<DataError>("the header states {} bytes of audio, but the file is cut off after {}", stated,
                  std::max<int64_t>(present, 0));
}

void check_data_size(FileBytes& bytes, const SizeField& field) {
  if (field.audio_from > bytes.size()) throw DataError("the file is cut off within its header");
  const uint64_t stated = bytes.number_at(field.offset, field.width, field.order);
  const int64_t present = bytes.size() - field.counts_from;
  if (std::cmp_greater(stated, present)) {
    // Some writers count the header as audio. The size of the whole shows that nothing is missing.
    const bool counts_header = std::cmp_less_equal(stated, bytes.size()) &&
                               std::cmp_equal(bytes.number_at(4, 4, field.order) + 8, bytes.size());
    if (!is_placeholder(stated) && !counts_header) refuse_cut_off(stated, present);
  } else {
    // A recorder that is interrupted leaves the size of an empty clip.
    const int64_t end =
        std::max(field.counts_from + static_cast<int64_t>(stated), field.audio_from);
    const bool is_unfinished = end == field.audio_from || is_placeholder(stated);
    if (!is_unfinished || is_chunk_at(bytes, end, field.order)) return;
  }
  if (field.width == 4 && present > UINT32_MAX) {
    fail<DataError>(
        "the file has {} bytes of audio, more than its header can state; convert it to FLAC",
        present);
  }
  bytes.override_number(field.offset, field.width, field.order, present);
}

}  // namespace feedline::audio
