#include "backends/cpu/image/read_origin.h"

#include <cstring>

#include "backends/cpu/image/row_kernels.h"
#include "backends/cpu/jpeg/unpacked_window.h"
#include "codecs/image/jpeg/library_decoder.h"

namespace feedline::cpu {
namespace {

/// Splits interleaved rows into planar strips, and converts them to the wanted number of channels.
class Splitter final : public RowSink {
 public:
  Splitter(Size size, int in_channels, int channels, Arena& arena, Stage& first)
      : width_(size.width),
        in_channels_(in_channels),
        channels_(channels),
        converted_(arena.array<uint8_t>(static_cast<size_t>(width_) * channels)),
        out_(size, drops_alpha() ? in_channels : channels, arena, first) {}

  int y() const { return out_.y(); }
  bool done() const { return out_.done(); }

  void add_rows(const uint8_t* pixels, int64_t stride, int count) override {
    const bool only_splits = in_channels_ == channels_ || drops_alpha();
    while (count > 0) {
      const Strip out = out_.room(only_splits ? count : 1);
      if (only_splits) {
        kernels_.split(pixels, stride, out, in_channels_, width_);
      } else if (in_channels_ == 1 && channels_ == 3) {
        for (int c = 0; c < channels_; ++c) std::memcpy(out.row(c, 0), pixels, width_);
      } else {
        convert_channels(pixels, in_channels_, converted_.data(), channels_, width_);
        kernels_.split(converted_.data(), 0, out, channels_, width_);
      }
      out_.finish_rows(out.rows);
      count -= out.rows;
      if (count > 0) pixels += out.rows * stride;
    }
  }

 private:
  // Alpha then goes to a last plane, which the stages do not look at.
  bool drops_alpha() const { return in_channels_ % 2 == 0 && channels_ == in_channels_ - 1; }

  RowKernels kernels_ = row_kernels();
  int width_;
  int in_channels_;
  int channels_;
  std::span<uint8_t> converted_;
  StripBuilder out_;
};

/// Converts gray or RGB strips to another number of channels.
class ChannelStage final : public Stage {
 public:
  ChannelStage(Size size, int in_channels, int channels, Arena& arena, Stage& next)
      : width_(size.width),
        in_channels_(in_channels),
        pixels_(arena.array<uint8_t>(static_cast<size_t>(width_) * in_channels)),
        splitter_(size, in_channels, channels, arena, next) {}

  void push(const Strip& strip) override {
    for (int y = 0; y < strip.rows; ++y) {
      kernels_.merge(strip.row(0, y), strip.plane_stride, in_channels_, pixels_.data(), width_);
      splitter_.add_rows(pixels_.data(), 0, 1);
    }
  }

 private:
  RowKernels kernels_ = row_kernels();
  int width_;
  int in_channels_;
  std::span<uint8_t> pixels_;
  Splitter splitter_;
};

void read_jpeg(const Chain& chain, const ImageHeader& header, Rect window, JpegReader& jpegs,
               Arena& arena, Stage& first) {
  const Bytes bytes = chain.origin().bytes();
  const int channels = chain.origin_type().channels;
  std::optional<ChannelStage> adapter;
  if (header.channels != channels) {
    adapter.emplace(window.size(), header.channels, channels, arena, first);
  }
  Stage& adapted = adapter ? *adapter : first;
  if (header.codec == &kUnpackedJpegCodec) {
    decode_unpacked_window(bytes, chain.storage(), header.reduction, window, arena, adapted);
    return;
  }
  if (jpegs.read(bytes, header.reduction, window, arena, adapted)) return;
  jpeg::LibraryDecoder decoder(bytes, header.reduction, window);
  Splitter splitter(window.size(), decoder.channels(), channels, arena, first);
  while (!splitter.done()) {
    const auto rows = decoder.read(kStripRows);
    splitter.add_rows(rows.first, rows.stride, rows.count);
  }
  decoder.finish();
}

// Adds the rows of `window` that the splitter does not have yet.
void add_remaining_rows(const Array& image, Size size, int channels, Rect window,
                        Splitter& splitter) {
  const int first = window.y.begin + splitter.y();
  if (first == window.y.end) return;
  const int64_t stride = int64_t{size.width} * channels;
  const int64_t corner = first * stride + int64_t{window.x.begin} * channels;
  splitter.add_rows(image.data<uint8_t>() + corner, stride, window.y.end - first);
}

// An empty entry in the store says that a file is clean. Only then may the codec stop at the
// window's last row, so that no crop decides whether a file is bad.
void read_window(Bytes bytes, const ImageHeader& header, Rect window, int channels,
                 IndexStore* store, Arena& arena, Stage& first) {
  const bool is_stored = store != nullptr && bytes.size() >= IndexStore::kStoredFrom;
  const IndexStore::Key key = is_stored ? IndexStore::key_of(bytes) : IndexStore::Key();
  const bool known_clean = is_stored && store->find(key, {});
  Splitter splitter(window.size(), header.channels, channels, arena, first);
  if (header.codec->decode_window(bytes, header, window, known_clean, arena, splitter)) {
    if (is_stored && !known_clean) store->add(key, {});
    return;
  }
  const Array image = decode_image(bytes, header, header.channels, DType::kUint8);
  add_remaining_rows(image, header.size, header.channels, window, splitter);
}

void read_interleaved(const Array& image, const ImageType& type, Rect window, Arena& arena,
                      Stage& first) {
  Splitter splitter(window.size(), type.channels, type.channels, arena, first);
  add_remaining_rows(image, type.size, type.channels, window, splitter);
}

// The rows are copied because the array's rows lack the spare bytes that kernels need.
void read_planar(const Array& image, const ImageType& type, Rect window, Arena& arena,
                 Stage& first) {
  StripBuilder out(window.size(), type.channels, arena, first);
  for (int64_t y = window.y.begin; y < window.y.end; ++y, out.finish_row()) {
    const uint8_t* row = image.data<uint8_t>() + y * type.size.width + window.x.begin;
    for (int c = 0; c < type.channels; ++c) {
      std::memcpy(out.row(c), row + c * type.size.area(), window.x.length());
    }
  }
}

}  // namespace

void read_origin(const Chain& chain, Rect window, JpegReader& jpegs, IndexStore* store,
                 Arena& arena, Stage& first) {
  const ImageType& type = chain.origin_type();
  const Array& origin = chain.origin();
  const auto& header = chain.header();
  if (header && (header->codec == &kJpegCodec || header->codec == &kUnpackedJpegCodec)) {
    read_jpeg(chain, *header, window, jpegs, arena, first);
  } else if (header && header->has_windows) {
    read_window(origin.bytes(), *header, window, type.channels, store, arena, first);
  } else if (header) {
    const Array image = decode_image(origin.bytes(), *header, type.channels, type.dtype);
    read_interleaved(image, type, window, arena, first);
  } else if (chain.origin_layout() == Layout::kCHW) {
    read_planar(origin, type, window, arena, first);
  } else {
    read_interleaved(origin, type, window, arena, first);
  }
}

}  // namespace feedline::cpu
