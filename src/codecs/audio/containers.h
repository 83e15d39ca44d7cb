#pragma once

#include <cstdint>

#include "codecs/audio/file_bytes.h"

// What the libraries do not tell about a file. All of it throws DataError.

namespace feedline::audio {

enum class Container : uint8_t { kWav, kWave64, kAiff, kCaf, kAu, kSphere, kFlac, kOgg, kMp3 };

/// Also drops what stands in front of the audio: tags, padding, or the rest of an MP3 frame.
Container identify(FileBytes& bytes);

/// Refuses a file that holds less audio than its header states, since libsndfile would take what is
/// left for the whole clip. If the writer could not state the size, this fills it in.
void settle_data_size(Container container, FileBytes& bytes);

/// Refuses an Ogg file that is cut off, has a damaged page, or is a chain of streams. libsndfile
/// would give a part of each without a word.
void check_ogg_pages(FileBytes& bytes);

}  // namespace feedline::audio
