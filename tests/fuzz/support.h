#pragma once

#include <algorithm>
#include <functional>

#include "backends/cpu/jpeg/window_decoder.h"
#include "require.h"

namespace feedline::fuzz {

/// Larger images only make each run slower. This allows several bands.
inline bool is_small(const FlJpegHeader& header) { return header.width * header.height <= 1 << 19; }

/// One for all inputs, as a worker has, so that anything that an input leaves behind shows.
inline cpu::Lanes& lanes() {
  static cpu::Lanes all;
  return all;
}

/// A reduction and a window, taken from some bits of the input.
struct Choice {
  Choice(const FlJpegHeader& header, uint64_t bits) {
    const auto below = [&](int count) {
      return static_cast<int>(std::exchange(bits, bits / count) % count);
    };
    reduction = 1 << std::max(below(6) - 2, 0);
    const auto span = [&](uint32_t full) {
      const int extent = divide_up(static_cast<int>(full), reduction);
      const int begin = below(extent);
      return Span{begin, begin + 1 + below(extent - begin)};
    };
    window = {span(header.height), span(header.width)};
  }

  int reduction = 1;
  Rect window;
};

/// Decodes a window in vector code, and compares it with that part of `expected`, if given.
class Comparison final : public cpu::Stage {
 public:
  static void run(const cpu::IndexedJpeg& jpeg, const Choice& choice, const Array* expected) {
    const auto decode = [&](Arena& arena, cpu::Stage& first) {
      cpu::decode_window(jpeg, choice.reduction, choice.window, lanes(), arena, first);
    };
    run(decode, choice, expected);
    // A small file gets tables with prefixes only once its tables have come twice.
    lanes().tables.load(jpeg.file, jpeg.header);
    run(decode, choice, expected);
  }

  static void run(const std::function<void(Arena&, cpu::Stage&)>& decode, const Choice& choice,
                  const Array* expected) {
    Arena arena;
    Comparison stage(choice.window, expected);
    decode(arena, stage);
    require(stage.y_ == choice.window.y.end, "every row of the window arrives");
  }

  void push(const cpu::Strip& strip) override {
    for (int y = 0; y < strip.rows && expected_ != nullptr; ++y) {
      const int64_t channels = expected_->shape()[2];
      const uint8_t* pixels =
          expected_->data<uint8_t>() + ((y_ + y) * expected_->shape()[1] + x_.begin) * channels;
      for (int64_t i = 0; i < x_.length() * channels; ++i) {
        require(strip.row(static_cast<int>(i % channels), y)[i / channels] == pixels[i],
                "the vector decoder equals the scalar one");
      }
    }
    y_ += strip.rows;
  }

 private:
  Comparison(Rect window, const Array* expected)
      : x_(window.x), y_(window.y.begin), expected_(expected) {}

  Span x_;
  int y_;
  const Array* expected_;
};

}  // namespace feedline::fuzz
