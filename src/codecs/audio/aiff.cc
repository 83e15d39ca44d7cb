// AIFF and AIFF-C.

#include "codecs/audio/codec.h"
#include "codecs/audio/data_size.h"
#include "codecs/audio/sndfile.h"

namespace feedline::audio {
namespace {

constexpr ChunkLayout kAiffLayout{
    .order = std::endian::big, .audio_chunk = "SSND", .bytes_before_audio = 8};

std::shared_ptr<Decoder> open_aiff(FileBytes bytes) {
  if (const auto field = find_audio_chunk(bytes, kAiffLayout)) check_data_size(bytes, *field);
  return open_with_sndfile(std::move(bytes));
}

const Codec kCodec{
    .name = "AIFF",
    .extensions = {"aif", "aiff", "aifc"},
    .recognizes =
        [](std::string_view head) {
          return has_magic(head, 8, "AIFF") || has_magic(head, 8, "AIFC");
        },
    .open = open_aiff,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
