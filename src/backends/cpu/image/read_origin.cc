#include "backends/cpu/image/read_origin.h"

#include <cstring>

#include "backends/cpu/image/row_kernels.h"
#include "backends/cpu/jpeg/unpacked_window.h"
#include "codecs/image/jpeg/library_decoder.h"

namespace feedline::cpu {
namespace {

/// Splits interleaved rows into planar strips, and converts them to the wanted number of channels.
class Splitter {
 public:
  Splitter(Size size, int in_channels, int channels, Arena& arena, Stage& first)
      : width_(size.width),
        in_channels_(in_channels),
        channels_(channels),
        converted_(arena.array<uint8_t>(static_cast<size_t>(width_) * channels)),
        out_(size, channels, arena, first) {}

  bool done() const { return out_.done(); }

  void add_rows(const uint8_t* pixels, int64_t stride, int count) {
    while (count > 0) {
      const Strip out = out_.room(in_channels_ == channels_ ? count : 1);
      if (in_channels_ == channels_) {
        kernels_.split(pixels, stride, out, channels_, width_);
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

void read_jpeg(Bytes bytes, const ImageHeader& header, Rect window, int channels, JpegReader& jpegs,
               Arena& arena, Stage& first) {
  if (const auto indexed = jpegs.open(bytes, arena)) {
    std::optional<ChannelStage> adapter;
    if (header.channels != channels) {
      adapter.emplace(window.size(), header.channels, channels, arena, first);
    }
    jpegs.read(*indexed, header.reduction, window, arena, adapter ? *adapter : first);
    return;
  }
  jpeg::LibraryDecoder decoder(bytes, header.reduction, window);
  Splitter splitter(window.size(), decoder.channels(), channels, arena, first);
  while (!splitter.done()) {
    const auto rows = decoder.read(kStripRows);
    splitter.add_rows(rows.first, rows.stride, rows.count);
  }
  decoder.finish();
}

void read_unpacked_jpeg(const Chain& chain, const ImageHeader& header, Rect window, Arena& arena,
                        Stage& first) {
  std::optional<ChannelStage> adapter;
  if (const int channels = chain.origin_type().channels; header.channels != channels) {
    adapter.emplace(window.size(), header.channels, channels, arena, first);
  }
  decode_unpacked_window(chain.origin().bytes(), chain.storage(), header.reduction, window, arena,
                         adapter ? *adapter : first);
}

void read_interleaved(const Array& image, const ImageType& type, Rect window, Arena& arena,
                      Stage& first) {
  Splitter splitter(window.size(), type.channels, type.channels, arena, first);
  const int64_t stride = int64_t{type.size.width} * type.channels;
  const int64_t corner = window.y.begin * stride + int64_t{window.x.begin} * type.channels;
  splitter.add_rows(image.data<uint8_t>() + corner, stride, window.y.length());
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

void read_origin(const Chain& chain, Rect window, JpegReader& jpegs, Arena& arena, Stage& first) {
  const ImageType& type = chain.origin_type();
  const Array& origin = chain.origin();
  const auto& header = chain.header();
  if (header && header->codec == &kJpegCodec) {
    read_jpeg(origin.bytes(), *header, window, type.channels, jpegs, arena, first);
  } else if (header && header->codec == &kUnpackedJpegCodec) {
    read_unpacked_jpeg(chain, *header, window, arena, first);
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
