#include "support.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "core/element.h"
#include "core/with_avx512.h"

namespace feedline::test {

int Dice::side(int largest) {
  if (one_in(8)) return 1;
  if (one_in(4)) return std::min(16 * between(1, 4) + between(-1, 1), largest);
  return between(1, largest);
}

Rect Dice::window(Size within) {
  const Size size{side(within.height), side(within.width)};
  return Rect::at(between(0, within.height - size.height), between(0, within.width - size.width),
                  size);
}

int effort() {
  const char* factor = std::getenv("FEEDLINE_TEST_EFFORT");
  return factor != nullptr ? std::stoi(factor) : 1;
}

int64_t targets_under_test() {
  hwy::SetSupportedTargetsForTest(0);
  const int64_t targets = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_EMU128;
  if (environment_variable("FEEDLINE_TEST_TARGETS") != "avx512") return targets;
  EXPECT_NE(targets & HWY_AVX3_DL, 0) << "this processor lacks the AVX-512 target";
  return targets & HWY_AVX3_DL;
}

void for_seeds_and_targets(int cases, const std::function<void(Dice&)>& property) {
  cases *= effort();
  for (int64_t targets = targets_under_test(); targets != 0; targets &= targets - 1) {
    const int64_t target = targets & -targets;
    // A kernel that is not built for the target runs on the next one.
    const int64_t allowed = (hwy::SupportedTargets() | HWY_EMU128) & -target;
    hwy::SetSupportedTargetsForTest(allowed);
    hwy::GetChosenTarget().Update(allowed);
    for (int seed = 0; seed < cases && !testing::Test::HasFailure(); ++seed) {
      SCOPED_TRACE(testing::Message() << hwy::TargetName(target) << ", seed " << seed);
      Dice dice(seed);
      property(dice);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

Array random_image(Dice& dice, Size size, int channels, DType dtype) {
  Array image = make_image(size, channels, dtype);
  const int style = dice.between(0, 3);
  const int block = dice.between(1, 9);
  for (int64_t i = 0; i < image.size(); ++i) {
    const int64_t x = i / channels % size.width;
    const int64_t y = i / channels / size.width;
    int64_t value = (x * block + y * (i % channels + 1)) % 256;
    if (style == 0) value = dice.between(0, 255);
    if (style == 1) value = (x / block + y / block + i % channels) % 2 * 255;
    if (style == 2) value = std::clamp<int64_t>(value + dice.between(-12, 12), 0, 255);
    store_element(image.data(), dtype, i, static_cast<double>(value) / 255 * white_level(dtype));
  }
  return image;
}

jpeg::EncodeOptions random_jpeg_options(Dice& dice) {
  return {.quality = dice.pick({1, 10, 50, 75, 90, 96, 100}),
          .subsample_x = dice.pick({1, 1, 1, 2, 2, 2, 3, 4}),
          .subsample_y = dice.between(1, 2),
          .progressive = dice.one_in(6),
          .optimize = dice.one_in(2),
          .restart_interval = dice.one_in(3) ? dice.between(1, 20) : 0};
}

void for_seeds(int cases, const std::function<void(Dice&)>& property) {
  for (int seed = 0; seed < cases * effort() && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    Dice dice(seed);
    EXPECT_NO_THROW(property(dice));
  }
}

Chain random_pixels(Dice& dice, Size size, int channels) {
  const Array image = random_image(dice, size, channels);
  const Array planes(DType::kUint8, {channels, size.height, size.width}, image.memory());
  Chain chain = dice.one_in(2) ? Chain(image, Layout::kHWC) : Chain(planes, Layout::kCHW);
  chain.set_layout(dice.pick({Layout::kHWC, Layout::kCHW}));
  return chain;
}

Array run(Backend& backend, const Chain& chain) {
  Array out(chain.type().dtype, chain.shape());
  backend.run(chain, out);
  return out;
}

testing::AssertionResult same_bytes(const Array& actual, const Array& expected) {
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) {
    return testing::AssertionFailure() << "the shapes or types differ";
  }
  const auto [ours, theirs] = std::ranges::mismatch(actual.bytes(), expected.bytes());
  if (ours == actual.bytes().end()) return testing::AssertionSuccess();
  const auto at =
      static_cast<int64_t>((ours - actual.bytes().begin()) / dtype_size(actual.dtype()));
  return testing::AssertionFailure()
         << "element " << at << " of " << testing::PrintToString(actual.shape()) << " is "
         << load_element(actual.data(), actual.dtype(), at) << ", not "
         << load_element(expected.data(), expected.dtype(), at);
}

std::filesystem::path shared_data(const std::string& folder) {
  const char* root = std::getenv("FEEDLINE_TEST_DATA");
  auto path = std::filesystem::path(root != nullptr ? root : FEEDLINE_CHECKOUT "/../shared/data");
  path /= folder;
  if (is_directory(path)) return path;
  if (std::getenv("CI") != nullptr) ADD_FAILURE() << path << " is missing";
  return {};
}

TemporaryFolder::TemporaryFolder() : path_(testing::TempDir() + "feedline-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void TemporaryFolder::write(const std::string& name, std::string_view content) const {
  const auto file = std::filesystem::path(path_) / name;
  create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
}

}  // namespace feedline::test
