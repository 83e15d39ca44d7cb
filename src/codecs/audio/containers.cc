#include "codecs/audio/containers.h"

#include <algorithm>
#include <array>
#include <optional>

#include "core/fail.h"

namespace feedline::audio {
namespace {

// How far past any tags the audio may start. The longest MP3 frame has 2,881 bytes.
constexpr int64_t kMaxLeadingBytes = 4096;
constexpr int kMaxTags = 100;
// Other data often holds what looks like one MP3 frame, but not like this many in a row.
constexpr int kFramesInRun = 8;
constexpr int kFramesInShortestFile = 3;

template <typename Meaning>
struct Signature {
  size_t offset;
  std::string_view magic;
  Meaning meaning;

  bool matches(std::string_view head) const {
    return offset <= head.size() && head.substr(offset).starts_with(magic);
  }
};

constexpr auto kSupported = std::to_array<Signature<Container>>({
    {8, "WAVE", Container::kWav},
    {0, "fLaC", Container::kFlac},
    {0, "OggS", Container::kOgg},
    {0, "NIST_1A", Container::kSphere},
    {8, "AIFF", Container::kAiff},
    {8, "AIFC", Container::kAiff},
    {0, ".snd", Container::kAu},
    {0, "dns.", Container::kAu},
    {0, "caff", Container::kCaf},
    {0, "riff", Container::kWave64},
});

constexpr auto kUnsupported = std::to_array<Signature<std::string_view>>({
    {4, "ftyp", "MP4 or M4A"},
    {0, "\x1A\x45\xDF\xA3", "WebM or Matroska"},
    {0, "\x30\x26\xB2\x75", "WMA"},
    {8, "AVI ", "AVI"},
});

std::optional<Container> by_signature(FileBytes& bytes) {
  const std::string head = bytes.at(0, 12);
  for (const auto& signature : kSupported) {
    if (signature.matches(head)) return signature.meaning;
  }
  for (const auto& signature : kUnsupported) {
    if (!signature.matches(head)) continue;
    fail<DataError>("the file is {}, which is not supported; convert it to FLAC or WAV",
                    signature.meaning);
  }
  return std::nullopt;
}

// Returns whether the file started with an ID3 tag.
bool drop_tag(FileBytes& bytes) {
  constexpr int64_t kHeaderBytes = 10;
  const std::string head = bytes.at(0, kHeaderBytes);
  if (!head.starts_with("ID3") || head.size() < kHeaderBytes) return false;
  int64_t size = 0;
  for (const char digit : head.substr(6)) size = size << 7 | static_cast<uint8_t>(digit);
  const bool has_footer = (head[5] & 0x10) != 0;
  bytes.drop_front(size + (has_footer ? 2 : 1) * kHeaderBytes);
  return true;
}

// Returns whether the file started with zeros.
bool drop_padding(FileBytes& bytes) {
  const size_t count = bytes.at(0, kMaxLeadingBytes).find_first_not_of('\0');
  if (count == 0 || count == std::string::npos) return false;
  bytes.drop_front(static_cast<int64_t>(count));
  return true;
}

// Eleven set bits, a version and a layer. A layer of 0 would be AAC.
bool is_mpeg_header(uint32_t header) {
  return header >> 21 == 0x7FF && (header >> 19 & 3) != 1 && (header >> 17 & 3) != 0;
}

// The length of a frame of layer II or III that states its bit rate, or else 0.
int64_t mpeg_frame_bytes(uint32_t header) {
  constexpr std::array<std::array<int, 16>, 3> kKilobits{{
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0},       // MPEG-2 and 2.5
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0},   // MPEG-1, layer III
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0},  // MPEG-1, layer II
  }};
  constexpr std::array kRates{44100, 48000, 32000, 0};
  const uint32_t version = header >> 19 & 3;
  const uint32_t layer = 4 - (header >> 17 & 3);
  if (!is_mpeg_header(header) || layer == 1) return 0;
  const bool is_mpeg1 = version == 3;
  const int kilobits = kKilobits[is_mpeg1 ? 4 - layer : 0][header >> 12 & 15];
  const int rate = kRates[header >> 10 & 3] / (is_mpeg1 ? 1 : version == 2 ? 2 : 4);
  if (kilobits == 0 || rate == 0) return 0;
  const int samples = layer == 3 && !is_mpeg1 ? 576 : 1152;
  return samples / 8 * kilobits * 1000 / rate + (header >> 9 & 1);
}

uint32_t mpeg_header_at(FileBytes& bytes, int64_t offset) {
  return bytes.number_at(offset, 4, std::endian::big);
}

bool starts_run_of_frames(FileBytes& bytes, int64_t offset) {
  constexpr uint32_t kSameInAllFrames = 0xFFFE0C00;  // The version, the layer and the sample rate.
  const uint32_t first = mpeg_header_at(bytes, offset);
  for (int frame = 0; frame < kFramesInRun; ++frame) {
    if (offset + 4 > bytes.size()) return frame >= kFramesInShortestFile;
    const uint32_t header = mpeg_header_at(bytes, offset);
    const int64_t length = mpeg_frame_bytes(header);
    if (length == 0 || ((header ^ first) & kSameInAllFrames) != 0) return false;
    offset += length;
  }
  return true;
}

// An MP3 that was cut out of a stream starts within a frame. libmpg123 would find the next one, but
// it also finds frames in raw samples and in other formats, and makes noise of them.
bool drop_partial_frame(FileBytes& bytes) {
  for (int64_t offset = 0; offset < std::min(kMaxLeadingBytes, bytes.size()); ++offset) {
    if (!starts_run_of_frames(bytes, offset)) continue;
    bytes.drop_front(offset);
    return true;
  }
  return false;
}

}  // namespace

Container identify(FileBytes& bytes) {
  if (bytes.size() == 0) throw DataError("the file is empty");
  // Taggers put ID3 in front of anything, and of each other's tags.
  bool is_tagged = false;
  for (int count = 0; count < kMaxTags; ++count) {
    if (const std::optional<Container> container = by_signature(bytes)) return *container;
    if (drop_tag(bytes)) {
      is_tagged = true;
    } else if (!drop_padding(bytes)) {
      break;
    }
  }
  const uint32_t first = mpeg_header_at(bytes, 0);
  if ((first >> 16 & 0xFFF6) == 0xFFF0 && !drop_partial_frame(bytes)) {
    throw DataError("the file is AAC, which is not supported; convert it to FLAC or WAV");
  }
  if (is_tagged || is_mpeg_header(first) || drop_partial_frame(bytes)) return Container::kMp3;
  throw DataError("the file is not WAV, FLAC, Ogg, MP3, AIFF, AU, CAF or NIST SPHERE");
}

}  // namespace feedline::audio
