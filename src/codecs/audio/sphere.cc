// NIST SPHERE, without compression.

#include <sstream>
#include <utility>

#include "codecs/audio/codec.h"
#include "codecs/audio/data_size.h"
#include "codecs/audio/sndfile.h"

namespace feedline::audio {
namespace {

// The header is text: its own length, and then a line for each field with a name, type and value.
void check_sphere_size(FileBytes& bytes) {
  constexpr int64_t kUsualHeaderBytes = 1024;
  const std::string text = bytes.at(0, kUsualHeaderBytes);
  if (text.find("embedded-") != std::string::npos) {
    throw DataError(
        "the NIST SPHERE file is compressed, which is not supported; convert it with sph2pipe");
  }
  std::istringstream words(text);
  std::string word;
  uint32_t header_bytes = 0;
  words >> word >> header_bytes;
  uint64_t stated = 1;
  while (words >> word && word != "end_head") {
    if (word != "sample_count" && word != "channel_count" && word != "sample_n_bytes") continue;
    uint32_t factor = 0;
    words >> word >> factor;
    stated *= factor;
  }
  const int64_t present = bytes.size() - header_bytes;
  if (std::cmp_greater(stated, present)) refuse_cut_off(stated, present);
}

std::shared_ptr<Decoder> open_sphere(FileBytes bytes) {
  check_sphere_size(bytes);
  return open_with_sndfile(std::move(bytes));
}

const Codec kCodec{
    .name = "NIST SPHERE",
    .extensions = {"sph"},
    .recognizes = [](std::string_view head) { return head.starts_with("NIST_1A"); },
    .open = open_sphere,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
