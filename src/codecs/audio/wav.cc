// WAV, with its big-endian form RIFX and its 64-bit forms RF64 and Wave64.

#include "codecs/audio/codec.h"
#include "codecs/audio/data_size.h"
#include "codecs/audio/sndfile.h"

namespace feedline::audio {
namespace {

constexpr ChunkLayout kWave64Layout{.first_chunk = 40,
                                    .name_width = 16,
                                    .size_width = 8,
                                    .alignment = 8,
                                    .size_includes_header = true};

std::optional<SizeField> find_wav_size(FileBytes& bytes) {
  const std::endian order = bytes.at(0, 4) == "RIFX" ? std::endian::big : std::endian::little;
  std::optional<SizeField> field = find_audio_chunk(bytes, {.order = order});
  if (field && bytes.at(12, 4) == "ds64") {  // RF64 has its sizes in this first chunk.
    field->offset = 28;
    field->width = 8;
  }
  return field;
}

std::shared_ptr<Decoder> open_wav(FileBytes bytes) {
  if (const auto field = find_wav_size(bytes)) check_data_size(bytes, *field);
  return open_with_sndfile(std::move(bytes));
}

std::shared_ptr<Decoder> open_wave64(FileBytes bytes) {
  if (const auto field = find_audio_chunk(bytes, kWave64Layout)) check_data_size(bytes, *field);
  return open_with_sndfile(std::move(bytes));
}

const Codec kWav{
    .name = "WAV",
    .extensions = {"wav", "wave", "rf64"},
    .recognizes = [](std::string_view head) { return has_magic(head, 8, "WAVE"); },
    .open = open_wav,
};
const CodecRegistration kWavRegistration(kWav);

const Codec kWave64{
    .name = "Wave64",
    .extensions = {"w64"},
    .recognizes = [](std::string_view head) { return head.starts_with("riff"); },
    .open = open_wave64,
};
const CodecRegistration kWave64Registration(kWave64);

}  // namespace
}  // namespace feedline::audio
