// Sun's AU format, in either byte order.

#include "codecs/audio/codec.h"
#include "codecs/audio/data_size.h"
#include "codecs/audio/sndfile.h"

namespace feedline::audio {
namespace {

SizeField find_au_size(FileBytes& bytes) {
  const std::endian order = bytes.at(0, 4) == ".snd" ? std::endian::big : std::endian::little;
  const auto audio_from = static_cast<int64_t>(bytes.number_at(4, 4, order));
  return {8, 4, order, audio_from, audio_from};
}

std::shared_ptr<Decoder> open_au(FileBytes bytes) {
  check_data_size(bytes, find_au_size(bytes));
  return open_with_sndfile(std::move(bytes));
}

const Codec kCodec{
    .name = "AU",
    .extensions = {"au"},
    .recognizes =
        [](std::string_view head) { return head.starts_with(".snd") || head.starts_with("dns."); },
    .open = open_au,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
