// Apple's Core Audio Format.

#include "codecs/audio/codec.h"
#include "codecs/audio/data_size.h"
#include "codecs/audio/sndfile.h"

namespace feedline::audio {
namespace {

constexpr ChunkLayout kCafLayout{.first_chunk = 8,
                                 .size_width = 8,
                                 .order = std::endian::big,
                                 .alignment = 1,
                                 .bytes_before_audio = 4};

std::shared_ptr<Decoder> open_caf(FileBytes bytes) {
  if (const auto field = find_audio_chunk(bytes, kCafLayout)) check_data_size(bytes, *field);
  return open_with_sndfile(std::move(bytes));
}

const Codec kCodec{
    .name = "CAF",
    .extensions = {"caf"},
    .recognizes = [](std::string_view head) { return head.starts_with("caff"); },
    .open = open_caf,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
