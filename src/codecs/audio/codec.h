#pragma once

#include <initializer_list>
#include <memory>
#include <string_view>

#include "codecs/audio/decoder.h"
#include "codecs/registry.h"

namespace feedline::audio {

/// One audio file format. Its functions throw DataError with the cause.
struct Codec {
  /// The format's name in messages.
  std::string_view name;
  /// The file extensions that sources take for audio, in lower case and without the dot. They play
  /// no part in choosing the codec.
  std::initializer_list<std::string_view> extensions;
  /// Whether the format's compression loses information.
  bool is_lossy = false;
  /// Returns whether `head` has the format's signature. `head` is the first 64 bytes after any ID3
  /// tags and padding, or fewer in a shorter file. Null for a format without a signature.
  bool (*recognizes)(std::string_view head) = nullptr;
  /// For a format without a signature, and tried only if no signature matches. Returns whether the
  /// file is of this format, and then drops any bytes that precede the audio.
  bool (*find_stream)(FileBytes& bytes, bool had_id3_tag) = nullptr;
  /// Opens the file. The caller checks the header's values.
  std::shared_ptr<Decoder> (*open)(FileBytes bytes) = nullptr;
};

/// Registers an audio codec at start-up. Each codec's file defines one at namespace scope.
struct CodecRegistration {
  explicit CodecRegistration(const Codec& codec);
  explicit CodecRegistration(Codec&& temporary) = delete;
};

const CodecRegistry<Codec>& codecs();

/// Picks the codec from the bytes, and drops whatever precedes the audio: tags, padding, or the
/// rest of an MP3 frame. Throws DataError for an unknown format.
const Codec& identify(FileBytes& bytes);

/// Returns whether `head` has `magic` at `offset`.
inline bool has_magic(std::string_view head, size_t offset, std::string_view magic) {
  return offset <= head.size() && head.substr(offset).starts_with(magic);
}

}  // namespace feedline::audio
