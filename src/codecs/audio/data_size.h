#pragma once

#include <bit>
#include <optional>
#include <string_view>

#include "codecs/audio/file_bytes.h"

// Compares the size of the audio that a header states with the bytes that follow the header.

namespace feedline::audio {

/// Where a header states the size of the audio.
struct SizeField {
  int64_t offset;
  int width;
  std::endian order;
  int64_t counts_from;  ///< The first byte that the size includes.
  int64_t audio_from;   ///< The first byte of audio.
};

/// The layout of a container that is a sequence of chunks, each with a name, a size and a body.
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

/// Returns the size field of the chunk that holds the audio, or nothing if no such chunk is found.
std::optional<SizeField> find_audio_chunk(FileBytes& bytes, const ChunkLayout& layout);

/// Throws DataError if the file holds less audio than `field` states, since libsndfile would take
/// the remainder for the whole clip. If the writer could not state the size, this overrides the
/// field with the real one.
void check_data_size(FileBytes& bytes, const SizeField& field);

/// Throws the DataError for a file with `present` bytes of audio whose header states more.
[[noreturn]] void refuse_cut_off(uint64_t stated, int64_t present);

}  // namespace feedline::audio
