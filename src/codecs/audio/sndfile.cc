#include "codecs/audio/sndfile.h"

#include <sndfile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <vector>

namespace feedline::audio {
namespace {

constexpr int64_t kChunkValues = 1 << 14;

// Seeks stop this many frames before a file's end. In Vorbis, libsndfile lands on the wrong frame
// of the last page, which has up to 255 packets. libFLAC needs time in proportion to the file's
// length to find the last block.
constexpr int64_t kLastPageFrames = int64_t{255} * 1024;
constexpr int64_t kLastBlockFrames = 8192;

FileBytes& bytes_of(void* handle) { return *static_cast<FileBytes*>(handle); }

class SndfileDecoder final : public Decoder {
 public:
  explicit SndfileDecoder(FileBytes bytes) : bytes_(std::move(bytes)) {
    const SF_INFO info = open();
    header_ = {info.channels, info.samplerate, info.frames};
    encoding_ = info.format & SF_FORMAT_SUBMASK;
    const int container = info.format & SF_FORMAT_TYPEMASK;
    is_compressed_ = container == SF_FORMAT_FLAC || container == SF_FORMAT_OGG;
    known_whole_ =
        !is_compressed_ && encoding_ >= SF_FORMAT_PCM_S8 && encoding_ <= SF_FORMAT_PCM_U8;
    if (info.frames == SF_COUNT_MAX && info.channels <= kMaxChannels) count_frames();
  }

 private:
  SF_INFO open() {
    SF_VIRTUAL_IO callbacks{
        .get_filelen = [](void* self) -> sf_count_t { return bytes_of(self).size(); },
        .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
          return bytes_of(self).seek(offset, whence);
        },
        .read = [](void* out, sf_count_t count, void* self) -> sf_count_t {
          return bytes_of(self).read(out, count);
        },
        .tell = [](void* self) -> sf_count_t { return bytes_of(self).seek(0, SEEK_CUR); }};
    SF_INFO info{};
    bytes_.seek(0, SEEK_SET);
    file_.reset(sf_open_virtual(&callbacks, SFM_READ, &info, &bytes_));
    bytes_.rethrow();
    // The library keeps the reason in a global, where another thread's file may replace it.
    if (!file_) throw DataError("the header is damaged, or its encoding is not supported");
    is_seekable_ = info.seekable != 0;
    return info;
  }

  // An encoder that wrote to a pipe could not state the length.
  void count_frames() {
    std::vector<float> chunk(kChunkValues);
    header_.frames = 0;
    for (int64_t got = 1; got > 0 && header_.frames <= kMaxFrames; header_.frames += got) {
      got = read(chunk.data(), kChunkValues / header_.channels);
    }
    open();
    known_whole_ = true;
    is_seekable_ = false;
  }

  int64_t seek(int64_t frame) override {
    // The Opus decoder needs some of the preceding audio to converge.
    if (encoding_ == SF_FORMAT_OPUS) frame -= header_.sample_rate;
    if (is_compressed_) {
      const int64_t end = encoding_ == SF_FORMAT_VORBIS ? kLastPageFrames : kLastBlockFrames;
      frame = std::min(frame, header_.frames - end);
    }
    if (frame <= 0 || !is_seekable_) {
      open();
      return 0;
    }
    const bool arrived = sf_seek(file_.get(), frame, SEEK_SET) == frame;
    bytes_.rethrow();
    if (!arrived) refuse_short();
    return frame;
  }

  int64_t read(float* out, int64_t frames) override {
    frames = std::min(frames, kChunkValues / header_.channels);
    const int64_t got = encoding_ == SF_FORMAT_PCM_16 && !is_compressed_
                            ? read_words(out, frames)
                            : sf_readf_float(file_.get(), out, frames);
    bytes_.rethrow();
    if (sf_error(file_.get()) != SF_ERR_NO_ERROR) throw DataError("the file is cut off or damaged");
    if ((encoding_ == SF_FORMAT_FLOAT || encoding_ == SF_FORMAT_DOUBLE) &&
        !std::all_of(out, out + got * header_.channels, [](float x) { return std::isfinite(x); })) {
      throw DataError("the clip holds values that are not finite");
    }
    return got;
  }

  // The library's own conversion is scalar, and reads in small pieces.
  int64_t read_words(float* out, int64_t frames) {
    std::array<int16_t, kChunkValues> words;
    const int64_t got = sf_readf_short(file_.get(), words.data(), frames);
    const int64_t count = got * header_.channels;
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<float>(words[i]) * 0x1p-15F;
    return got;
  }

  FileBytes bytes_;
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> file_{nullptr, sf_close};
  int encoding_ = 0;
  bool is_compressed_ = false;
  bool is_seekable_ = false;
};

}  // namespace

std::shared_ptr<Decoder> open_with_sndfile(FileBytes bytes) {
  return std::make_shared<SndfileDecoder>(std::move(bytes));
}

}  // namespace feedline::audio
