// FLAC, which libsndfile decodes without further checks.

#include "codecs/audio/codec.h"
#include "codecs/audio/sndfile.h"

namespace feedline::audio {
namespace {

const Codec kCodec{
    .name = "FLAC",
    .extensions = {"flac"},
    .recognizes = [](std::string_view head) { return head.starts_with("fLaC"); },
    .open = open_with_sndfile,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
