#pragma once

#include "codecs/audio/decoder.h"

namespace feedline::audio {

/// Opens a file of any format that libsndfile reads. Throws DataError if the library rejects it.
std::shared_ptr<Decoder> open_with_sndfile(FileBytes bytes);

}  // namespace feedline::audio
