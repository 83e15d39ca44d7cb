#include <optional>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "feedline/source.h"
#include "io/file.h"
#include "support.h"

namespace feedline::test {
namespace {

Chain cropped(const Array& file, Rect window) {
  Chain chain(file, read_image_header(file.bytes()), 3, DType::kUint8);
  chain.append(Copy{window});
  return chain;
}

// Returns nothing for a bad file.
std::optional<Array> try_to_run(Backend& backend, const Chain& chain) {
  try {
    return run(backend, chain);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

// Returns whether the file is good.
bool expect_windows_like_the_whole(const Array& file, Dice& dice, int windows) {
  ImageHeader header;
  try {
    header = read_image_header(file.bytes());
  } catch (const DataError&) {
    return false;
  }
  if (header.size.area() > 1 << 22) return false;  // Damage may have made it huge.
  reference::ReferenceBackend plain;
  cpu::CpuBackend fast;
  const auto whole = try_to_run(plain, Chain(file, header, 3, DType::kUint8));
  for (int i = 0; i < windows; ++i) {
    const Rect window = dice.window(header.size);
    const auto part = try_to_run(fast, cropped(file, window));
    EXPECT_EQ(part.has_value(), whole.has_value());
    if (part && whole) {
      EXPECT_TRUE(same_bytes(*part, reference::apply(Copy{window}, *whole)));
    }
  }
  return whole.has_value();
}

Array damaged(const Array& file, Dice& dice) {
  const int size = static_cast<int>(file.size());
  if (dice.one_in(3)) {
    return Array(DType::kUint8, {dice.between(0, size - 1)}, file.memory()).clone();
  }
  Array copy = file.clone();
  for (int count = dice.between(1, 4); count > 0; --count) {
    const int at = dice.between(0, std::min(size, dice.pick({64, size, size})) - 1);
    copy.data<uint8_t>()[at] = dice.pick({0, 255, dice.between(0, 255)});
  }
  return copy;
}

Array random_jpeg(Dice& dice) {
  return jpeg::encode(random_image(dice, dice.size(150), dice.pick({1, 3, 3, 3})),
                      random_jpeg_options(dice));
}

TEST(Jpeg, AWindowHasThePixelsOfAFullDecode) {
  for_seeds_and_targets(200, [](Dice& dice) {
    EXPECT_TRUE(expect_windows_like_the_whole(random_jpeg(dice), dice, 6));
  });
}

TEST(Jpeg, DamageGetsTheSameVerdictWhateverTheCrop) {
  int good = 0;
  int bad = 0;
  for_seeds_and_targets(300, [&](Dice& dice) {
    ++(expect_windows_like_the_whole(damaged(random_jpeg(dice), dice), dice, 4) ? good : bad);
  });
  EXPECT_GT(good, 50);
  EXPECT_GT(bad, 50);
}

TEST(Codecs, SurviveRealFilesWholeAndDamaged) {
  const auto formats = shared_data("formats");
  if (formats.empty()) GTEST_SKIP() << "no test data; set FEEDLINE_TEST_DATA";
  const SourcePtr files = image_folder(formats, {.labeled = false});
  int good = 0;
  for (int64_t i = 0; i < files->size(); ++i) {
    SCOPED_TRACE(files->name(i));
    Dice dice(static_cast<int>(i));
    const Array file = read_file(files->name(i));
    good += expect_windows_like_the_whole(file, dice, 4) ? 1 : 0;
    for (int round = 0; round < (file.size() < 100000 ? 12 : 1); ++round) {
      expect_windows_like_the_whole(damaged(file, dice), dice, 1);
    }
  }
  EXPECT_GT(good, 400);
}

}  // namespace
}  // namespace feedline::test
