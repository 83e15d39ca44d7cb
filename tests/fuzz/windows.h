#pragma once

#include <cstring>
#include <optional>
#include <utility>

#include "codecs/image/image.h"
#include "core/memory.h"
#include "feedline/error.h"
#include "require.h"
#include "store/index_store.h"

namespace feedline::fuzz {

/// Compares the rows of a window with that part of `whole`, if there is one.
class WindowComparison final : public RowSink {
 public:
  WindowComparison(Rect window, const std::optional<Array>& whole) : rest_(window), whole_(whole) {}

  bool done() const { return rest_.y.length() == 0; }

  void add_rows(const uint8_t* rows, int64_t stride, int count) override {
    require(count <= rest_.y.length(), "no row below the window arrives");
    for (int y = 0; y < count && whole_; ++y) {
      const int64_t channels = whole_->shape()[2];
      const int64_t first = (rest_.y.begin + y) * whole_->shape()[1] + rest_.x.begin;
      require(std::memcmp(rows + y * stride, whole_->data<uint8_t>() + first * channels,
                          rest_.x.length() * channels) == 0,
              "a window has the pixels of the library's whole decode");
    }
    rest_.y.begin += count;
  }

 private:
  Rect rest_;
  const std::optional<Array>& whole_;
};

/// A file that `decode_window` calls clean is good for the library too, with the same pixels on
/// first and later reads.
inline void compare_windows(Bytes file, std::string_view format) {
  const ImageCodec* codec = find_image_codec(file);
  if (codec == nullptr || codec->name != format) return;
  ImageHeader header;
  std::optional<Array> whole;
  try {
    header = read_image_header(file);
    if (!header.has_windows || header.size.area() > 1 << 18) return;
    ImageHeader for_library = header;
    for_library.has_windows = false;
    whole = decode_image(file, for_library, header.channels, DType::kUint8);
  } catch (const DataError&) {
    if (!header.has_windows) return;
  }

  IndexStore::Key choices = IndexStore::key_of(file);
  for (const bool known_clean : {false, true}) {
    uint64_t& bits = choices[known_clean ? 1 : 0];
    const auto below = [&](int count) {
      return static_cast<int>(std::exchange(bits, bits / count) % count);
    };
    const auto span = [&](int extent) {
      const int begin = below(extent);
      return Span{begin, begin + 1 + below(extent - begin)};
    };
    const Rect window{span(header.size.height), span(header.size.width)};
    Arena arena;
    WindowComparison sink(window, whole);
    if (!codec->decode_window(file, header, window, known_clean, arena, sink)) {
      require(!known_clean, "a clean file stays clean");
      return;
    }
    require(whole.has_value(), "the library takes a clean file");
    require(sink.done(), "every row of the window arrives");
  }
}

}  // namespace feedline::fuzz
