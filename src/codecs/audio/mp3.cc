// MP3, through libmpg123. libsndfile uses it too, but only estimates the length, and lets it print.

#include <mpg123.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <optional>

#include "codecs/audio/codec.h"
#include "core/fail.h"

namespace feedline::audio {
namespace {

// A frame may take its bits from several before it, and overlaps the last one.
constexpr int kFramesBeforeSeek = 12;
// An index that is kept has an entry about every 7 s, which is 100 kB at a usual bit rate.
constexpr int kFramesBetweenEntries = 256;
// How far into the file the first frame may start. The longest frame has 2,881 bytes.
constexpr int64_t kMaxBytesBeforeFrame = 4096;
// Other data often holds what looks like one MP3 frame, but not like this many in a row.
constexpr int kFramesInRun = 8;
constexpr int kFramesInShortestFile = 3;

class Mp3Decoder final : public Decoder {
 public:
  explicit Mp3Decoder(FileBytes bytes) : bytes_(std::move(bytes)) {
    mpg123_handle* handle = handle_.get();
    if (handle == nullptr) throw std::bad_alloc();
    mpg123_param(handle, MPG123_FLAGS,
                 MPG123_QUIET | MPG123_GAPLESS | MPG123_FORCE_FLOAT | MPG123_SKIP_ID3V2, 0);
    const FileScan* scan = bytes_.earlier_scan();
    const bool has_index = scan != nullptr && !scan->index.empty();
    // The length is known then, and a look at the file's end and back would cost two requests.
    if (has_index)
      mpg123_param(handle, MPG123_ADD_FLAGS, MPG123_NO_PEEK_END | MPG123_FORCE_SEEKABLE, 0);
    mpg123_param(handle, MPG123_PREFRAMES, kFramesBeforeSeek, 0);
    mpg123_replace_reader_handle(
        handle,
        [](void* self, void* out, size_t count) -> mpg123_ssize_t {
          return static_cast<FileBytes*>(self)->read(out, static_cast<int64_t>(count));
        },
        [](void* self, off_t offset, int whence) -> off_t {
          return static_cast<FileBytes*>(self)->seek(offset, whence);
        },
        nullptr);
    long rate = 0;
    int encoding = 0;
    check(mpg123_open_handle(handle, &bytes_));
    check(mpg123_getformat(handle, &rate, &header_.channels, &encoding));
    if (encoding != MPG123_ENC_FLOAT_32) throw Error("this libmpg123 cannot give float32");
    header_.sample_rate = static_cast<int>(rate);
    read_tag();
    if (has_index) {
      std::vector<off_t> index(scan->index.begin(), scan->index.end());
      check(mpg123_set_index(handle, index.data(), scan->index_step, index.size()));
      header_.frames = scan->frames;
    } else {
      measure();
    }
  }

 private:
  struct Tag {
    int64_t frames;
    int64_t trimmed;  ///< The delay and the padding.
  };

  // LAME's tag states the delay, the padding, and the length without them. In files that were
  // joined, it is the tag of the first.
  void read_tag() {
    long delay = -1;
    long padding = 0;
    mpg123_getstate(handle_.get(), MPG123_ENC_DELAY, &delay, nullptr);
    mpg123_getstate(handle_.get(), MPG123_ENC_PADDING, &padding, nullptr);
    if (delay >= 0) tag_ = {mpg123_length(handle_.get()), delay + padding};
  }

  // Walks the frames' headers, which also makes seeks exact.
  void measure() {
    header_.frames = mpg123_length(handle_.get());
    check(mpg123_scan(handle_.get()));
    // Where the frames disagree with the tag, the library counts them all.
    const int64_t found = mpg123_length(handle_.get());
    if (tag_ && found != tag_->frames && found < tag_->frames + tag_->trimmed) refuse_short();
    header_.frames = found;
  }

  void add_index(FileScan& scan) override {
    off_t* offsets = nullptr;
    off_t step = 0;
    size_t count = 0;
    check(mpg123_index(handle_.get(), &offsets, &step, &count));
    const auto stride = std::max<off_t>(1, kFramesBetweenEntries / std::max<off_t>(step, 1));
    for (size_t i = 0; i < count; i += stride) scan.index.push_back(offsets[i]);
    scan.index_step = step * stride;
  }

  void check(int result) const {
    bytes_.rethrow();
    if (result == MPG123_OK) return;
    if (result == MPG123_DONE) throw DataError("the file has no MP3 frame");
    if (result == MPG123_NEW_FORMAT) throw DataError("its rate or its channels change midway");
    fail<DataError>("the MP3 is damaged: {}", mpg123_strerror(handle_.get()));
  }

  int64_t seek(int64_t frame) override {
    // Past the tag's length, the library goes to the start of an MP3 frame, but does not say so.
    if (tag_ && frame > tag_->frames) {
      frame -= (frame - tag_->frames) % std::max(mpg123_spf(handle_.get()), 1);
    }
    if (mpg123_seek(handle_.get(), frame, SEEK_SET) != frame) check(MPG123_ERR);
    return frame;
  }

  int64_t read(float* out, int64_t frames) override {
    const size_t frame_bytes = header_.channels * sizeof(float);
    size_t got = 0;
    const int result = mpg123_read(handle_.get(), out, frames * frame_bytes, &got);
    check(result == MPG123_DONE ? MPG123_OK : result);
    return static_cast<int64_t>(got / frame_bytes);
  }

  FileBytes bytes_;
  std::unique_ptr<mpg123_handle, void (*)(mpg123_handle*)> handle_{mpg123_new(nullptr, nullptr),
                                                                   mpg123_delete};
  std::optional<Tag> tag_;
};

// A frame header has eleven set bits, a version and a layer. A layer of 0 would be AAC.
bool is_mpeg_header(uint32_t header) {
  return header >> 21 == 0x7FF && (header >> 19 & 3) != 1 && (header >> 17 & 3) != 0;
}

// Returns the length of a layer II or III frame that states its bit rate, and otherwise 0.
int64_t mpeg_frame_bytes(uint32_t header) {
  constexpr std::array<std::array<int, 16>, 3> kKilobits{{
      {0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0},       // MPEG-2 and 2.5
      {0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0},   // MPEG-1, layer III
      {0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0},  // MPEG-1, layer II
  }};
  constexpr std::array kRates{44100, 48000, 32000, 0};
  const uint32_t version = header >> 19 & 3;
  const uint32_t layer = 4 - (header >> 17 & 3);
  if (!is_mpeg_header(header) || layer == 1) return 0;
  const bool is_mpeg1 = version == 3;
  const int kilobits = kKilobits[is_mpeg1 ? 4 - layer : 0][header >> 12 & 15];
  const int rate = kRates[header >> 10 & 3] / (is_mpeg1 ? 1 : version == 2 ? 2 : 4);
  if (kilobits == 0 || rate == 0) return 0;
  const int samples = layer == 3 && !is_mpeg1 ? 576 : 1152;
  return samples / 8 * kilobits * 1000 / rate + (header >> 9 & 1);
}

uint32_t mpeg_header_at(FileBytes& bytes, int64_t offset) {
  return bytes.number_at(offset, 4, std::endian::big);
}

bool starts_run_of_frames(FileBytes& bytes, int64_t offset) {
  constexpr uint32_t kSameInAllFrames = 0xFFFE0C00;  // The version, the layer and the sample rate.
  const uint32_t first = mpeg_header_at(bytes, offset);
  for (int frame = 0; frame < kFramesInRun; ++frame) {
    if (offset + 4 > bytes.size()) return frame >= kFramesInShortestFile;
    const uint32_t header = mpeg_header_at(bytes, offset);
    const int64_t length = mpeg_frame_bytes(header);
    if (length == 0 || ((header ^ first) & kSameInAllFrames) != 0) return false;
    offset += length;
  }
  return true;
}

// An MP3 that was cut out of a stream starts within a frame. libmpg123 would find the next one, but
// it also finds frames in raw samples and in other formats, and makes noise of them.
bool drop_partial_frame(FileBytes& bytes) {
  for (int64_t offset = 0; offset < std::min(kMaxBytesBeforeFrame, bytes.size()); ++offset) {
    if (!starts_run_of_frames(bytes, offset)) continue;
    bytes.drop_front(offset);
    return true;
  }
  return false;
}

bool find_frames(FileBytes& bytes, bool had_id3_tag) {
  const uint32_t first = mpeg_header_at(bytes, 0);
  if ((first >> 16 & 0xFFF6) == 0xFFF0 && !drop_partial_frame(bytes)) {
    throw DataError("the file is AAC, which is not supported; convert it to FLAC or WAV");
  }
  return had_id3_tag || is_mpeg_header(first) || drop_partial_frame(bytes);
}

std::shared_ptr<Decoder> open_mp3(FileBytes bytes) {
  return std::make_shared<Mp3Decoder>(std::move(bytes));
}

const Codec kCodec{
    .name = "MP3",
    .extensions = {"mp3"},
    .is_lossy = true,
    .find_stream = find_frames,
    .open = open_mp3,
};
const CodecRegistration kRegistration(kCodec);

}  // namespace
}  // namespace feedline::audio
