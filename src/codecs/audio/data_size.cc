// Compares the size of the audio that a header states with the bytes that follow it.

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>

#include "codecs/audio/containers.h"
#include "core/fail.h"

namespace feedline::audio {
namespace {

constexpr int kMaxChunks = 1000;

/// Where a header states the size of the audio.
struct SizeField {
  int64_t offset;
  int width;
  std::endian order;
  int64_t counts_from;  ///< The first byte that the size includes.
  int64_t audio_from;   ///< The first byte of audio.
};

/// A container that is a row of chunks, each a name, a size and a body.
struct ChunkLayout {
  int64_t first_chunk = 12;
  int name_width = 4;
  int size_width = 4;
  std::endian order = std::endian::little;
  int alignment = 2;
  bool size_includes_header = false;
  std::string_view audio_chunk = "data";
  int bytes_before_audio = 0;
};

constexpr ChunkLayout kAiffLayout{
    .order = std::endian::big, .audio_chunk = "SSND", .bytes_before_audio = 8};
constexpr ChunkLayout kCafLayout{.first_chunk = 8,
                                 .size_width = 8,
                                 .order = std::endian::big,
                                 .alignment = 1,
                                 .bytes_before_audio = 4};
constexpr ChunkLayout kWave64Layout{.first_chunk = 40,
                                    .name_width = 16,
                                    .size_width = 8,
                                    .alignment = 8,
                                    .size_includes_header = true};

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

std::optional<SizeField> find_wav_size(FileBytes& bytes) {
  const std::endian order = bytes.at(0, 4) == "RIFX" ? std::endian::big : std::endian::little;
  std::optional<SizeField> field = find_audio_chunk(bytes, {.order = order});
  if (field && bytes.at(12, 4) == "ds64") {  // RF64 has its sizes in this first chunk.
    field->offset = 28;
    field->width = 8;
  }
  return field;
}

SizeField find_au_size(FileBytes& bytes) {
  const std::endian order = bytes.at(0, 4) == ".snd" ? std::endian::big : std::endian::little;
  const auto audio_from = static_cast<int64_t>(bytes.number_at(4, 4, order));
  return {8, 4, order, audio_from, audio_from};
}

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

[[noreturn]] void refuse_cut_off(uint64_t stated, int64_t present) {
  fail<DataError>("the header states {} bytes of audio, but the file is cut off after {}", stated,
                  std::max<int64_t>(present, 0));
}

void settle(FileBytes& bytes, const SizeField& field) {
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

// The header is text: its own length, and then a line for each field with a name, type and value.
void check_sphere_size(FileBytes& bytes) {
  constexpr int64_t kUsualHeaderBytes = 1024;
  const std::string text = bytes.at(0, kUsualHeaderBytes);
  if (text.find("embedded-") != std::string::npos) {
    throw DataError(
        "the NIST SPHERE file is compressed, which is not supported; convert it with sph2pipe");
  }
  std::istringstream words(text);
  std::string word;
  uint32_t header_bytes = 0;
  words >> word >> header_bytes;
  uint64_t stated = 1;
  while (words >> word && word != "end_head") {
    if (word != "sample_count" && word != "channel_count" && word != "sample_n_bytes") continue;
    uint32_t factor = 0;
    words >> word >> factor;
    stated *= factor;
  }
  const int64_t present = bytes.size() - header_bytes;
  if (std::cmp_greater(stated, present)) refuse_cut_off(stated, present);
}

}  // namespace

void settle_data_size(Container container, FileBytes& bytes) {
  std::optional<SizeField> field;
  if (container == Container::kWav) field = find_wav_size(bytes);
  if (container == Container::kWave64) field = find_audio_chunk(bytes, kWave64Layout);
  if (container == Container::kAiff) field = find_audio_chunk(bytes, kAiffLayout);
  if (container == Container::kCaf) field = find_audio_chunk(bytes, kCafLayout);
  if (container == Container::kAu) field = find_au_size(bytes);
  if (container == Container::kSphere) check_sphere_size(bytes);
  if (field) settle(bytes, *field);
}

}  // namespace feedline::audio
