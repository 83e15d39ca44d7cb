#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <functional>
#include <initializer_list>
#include <string>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/encoder.h"
#include "feedline/random.h"
#include "plan/chain.h"

namespace feedline::test {

/// The choices of one case of a property test. The same seed gives the same case.
class Dice {
 public:
  explicit Dice(int seed) : random_(seed, 0, 0, 0) {}

  /// Both ends included.
  int between(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }
  bool one_in(int count) { return random_.below(count) == 0; }
  template <typename T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[random_.below(std::ssize(options))];
  }

  /// Often 1, and often close to a vector's width.
  int side(int largest);
  Size size(int largest) { return {side(largest), side(largest)}; }
  Rect window(Size within);

 private:
  Random random_;
};

/// FEEDLINE_TEST_EFFORT, or 1. It multiplies the number of cases.
int effort();

/// Returns Highway's bits for every vector target that this processor has, or with
/// FEEDLINE_TEST_TARGETS=avx512 only for that one.
int64_t targets_under_test();

/// Runs `property` for each seed, on each of those targets. A failure names both.
void for_seeds_and_targets(int cases, const std::function<void(Dice&)>& property);

/// The same on one target. A failure names the seed.
void for_seeds(int cases, const std::function<void(Dice&)>& property);

/// A chain from random uint8 pixels, in either layout. It ends in either layout too.
Chain random_pixels(Dice& dice, Size size, int channels);

/// Noise, saturated blocks or gradients, as HWC.
Array random_image(Dice& dice, Size size, int channels, DType dtype = DType::kUint8);
jpeg::EncodeOptions random_jpeg_options(Dice& dice);

Array run(Backend& backend, const Chain& chain);
testing::AssertionResult same_bytes(const Array& actual, const Array& expected);

/// A folder of the public test data, or an empty path if it is absent. In CI that fails the test.
std::filesystem::path shared_data(const std::string& folder);

class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::string& path() const { return path_; }
  void write(const std::string& name, std::string_view content) const;
  void write(const std::string& name, const Array& content) const {
    write(name, {content.data<char>(), content.byte_size()});
  }

 private:
  std::string path_;
};

}  // namespace feedline::test
