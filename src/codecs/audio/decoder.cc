#include "codecs/audio/decoder.h"

#include <algorithm>
#include <array>

#include "codecs/audio/codec.h"
#include "core/fail.h"

namespace feedline::audio {
namespace {

// A shorter clip is decoded whole whatever the crop, so that all of its damage is found.
constexpr int64_t kSeekFrom = 1 << 16;
constexpr int64_t kChunkValues = 1 << 12;

void check(const Header& header) {
  if (header.frames <= 0) throw DataError("the clip is empty");
  if (header.sample_rate < 1 || header.sample_rate > kMaxSampleRate) {
    fail<DataError>("the sample rate is {} Hz, but must be from 1 to {}", header.sample_rate,
                    kMaxSampleRate);
  }
  if (header.channels < 1 || header.channels > kMaxChannels) {
    fail<DataError>("the clip has {} channels, over the limit of {}", header.channels,
                    kMaxChannels);
  }
  if (header.frames > kMaxFrames) {
    fail<DataError>("the header states {} frames, over the limit of {}", header.frames, kMaxFrames);
  }
}

void downmix(const float* in, int channels, int64_t frames, float* out) {
  if (channels == 2) {  // A constant stride lets the compiler vectorize.
    for (int64_t i = 0; i < frames; ++i) out[i] = (in[2 * i] + in[2 * i + 1]) / 2;
    return;
  }
  for (int64_t i = 0; i < frames; ++i) {
    float sum = 0;
    for (int c = 0; c < channels; ++c) sum += in[i * channels + c];
    out[i] = sum / static_cast<float>(channels);
  }
}

}  // namespace

void Decoder::decode(int64_t first, int64_t count, bool mono, float* out, int64_t row_stride) {
  const int channels = header_.channels;
  move_to(first);
  if (channels == 1) read_exactly(out, count);
  std::array<float, kChunkValues> chunk;
  for (int64_t done = 0; channels > 1 && done < count;) {
    const int64_t frames = std::min(kChunkValues / channels, count - done);
    read_exactly(chunk.data(), frames);
    if (mono) downmix(chunk.data(), channels, frames, out + done);
    for (int c = 0; !mono && c < channels; ++c) {
      for (int64_t i = 0; i < frames; ++i) out[c * row_stride + done + i] = chunk[i * channels + c];
    }
    done += frames;
  }
  check_end();
}

void Decoder::check_end() {
  if (known_whole_) return;
  if (position_ < header_.frames) {
    move_to(header_.frames - 1);
    skip(1);
  }
  known_whole_ = true;
}

FileScan Decoder::scan() {
  check_end();
  FileScan scan{header_.frames};
  add_index(scan);
  return scan;
}

void Decoder::refuse_short() const {
  fail<DataError>("the header states {:.2f} s, but the file is cut off or damaged",
                  header_.seconds());
}

void Decoder::move_to(int64_t frame) {
  const bool may_jump = known_whole_ || header_.frames >= kSeekFrom;
  if (frame < position_ || (may_jump && frame > position_ + kChunkValues)) position_ = seek(frame);
  skip(frame - position_);
}

void Decoder::read_exactly(float* out, int64_t frames) {
  while (frames > 0) {
    const int64_t got = read(out, frames);
    if (got <= 0) refuse_short();
    position_ += got;
    frames -= got;
    out += got * header_.channels;
  }
}

void Decoder::skip(int64_t frames) {
  std::array<float, kChunkValues> chunk;
  for (const int64_t end = position_ + frames; position_ < end;) {
    read_exactly(chunk.data(), std::min(kChunkValues / header_.channels, end - position_));
  }
}

std::shared_ptr<Decoder> open_decoder(FileBytes bytes) {
  const Codec& codec = identify(bytes);
  const bool was_scanned = bytes.earlier_scan() != nullptr;
  std::shared_ptr<Decoder> decoder = codec.open(std::move(bytes));
  check(decoder->header());
  decoder->known_whole_ |= was_scanned;
  return decoder;
}

}  // namespace feedline::audio
