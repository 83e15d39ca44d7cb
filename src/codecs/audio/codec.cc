#include "codecs/audio/codec.h"

#include <array>

#include "core/fail.h"

namespace feedline::audio {
namespace {

constexpr int64_t kHeadBytes = 64;
constexpr int64_t kMaxPaddingBytes = 4096;
constexpr int kMaxTags = 100;

/// A format that gets an error message of its own, unless a registered codec recognizes it.
struct UnsupportedFormat {
  size_t offset;
  std::string_view magic;
  std::string_view name;
};

constexpr auto kUnsupported = std::to_array<UnsupportedFormat>({
    {4, "ftyp", "MP4 or M4A"},
    {0, "\x1A\x45\xDF\xA3", "WebM or Matroska"},
    {0, "\x30\x26\xB2\x75", "WMA"},
    {8, "AVI ", "AVI"},
});

CodecRegistry<Codec>& registry() {
  // Never destroyed, since a worker thread may outlive the program's statics.
  static auto* const kRegistry = new CodecRegistry<Codec>();
  return *kRegistry;
}

const Codec* find_by_signature(FileBytes& bytes) {
  const std::string head = bytes.at(0, kHeadBytes);
  for (const Codec* codec : registry().codecs()) {
    if (codec->recognizes != nullptr && codec->recognizes(head)) return codec;
  }
  for (const UnsupportedFormat& format : kUnsupported) {
    if (!has_magic(head, format.offset, format.magic)) continue;
    fail<DataError>("the file is {}, which is not supported; convert it to FLAC or WAV",
                    format.name);
  }
  return nullptr;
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
  const size_t count = bytes.at(0, kMaxPaddingBytes).find_first_not_of('\0');
  if (count == 0 || count == std::string::npos) return false;
  bytes.drop_front(static_cast<int64_t>(count));
  return true;
}

}  // namespace

CodecRegistration::CodecRegistration(const Codec& codec) { registry().add(codec); }

const CodecRegistry<Codec>& codecs() { return registry(); }

const Codec& identify(FileBytes& bytes) {
  if (bytes.size() == 0) throw DataError("the file is empty");
  // Tagging programs put ID3 tags in front of any format, and in front of other ID3 tags.
  bool had_id3_tag = false;
  for (int count = 0; count < kMaxTags; ++count) {
    if (const Codec* codec = find_by_signature(bytes)) return *codec;
    if (drop_tag(bytes)) {
      had_id3_tag = true;
    } else if (!drop_padding(bytes)) {
      break;
    }
  }
  for (const Codec* codec : registry().codecs()) {
    if (codec->find_stream != nullptr && codec->find_stream(bytes, had_id3_tag)) return *codec;
  }
  fail<DataError>("the file is not {}", registry().names());
}

}  // namespace feedline::audio
