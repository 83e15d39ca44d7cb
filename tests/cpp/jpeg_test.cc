// Compares our JPEG decoders, scalar and vector, with libjpeg-turbo.

#include <algorithm>
#include <numeric>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/jpeg/pixel_kernels.h"
#include "backends/reference/reference.h"
#include "codecs/image/jpeg/index_builder.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/jpeg/portable/pixels.h"
#include "codecs/image/jpeg/progressive/row_decoder.h"
#include "feedline/source.h"
#include "io/file.h"
#include "odd_jpeg.h"
#include "scan_scripts.h"
#include "support.h"

namespace feedline::test {
namespace {

// Returns an empty result if our decoder leaves the file to libjpeg.
std::vector<uint8_t> index_of(const Array& file, FlJpegHeader& header) {
  if (!fl_jpeg_read_header(file.data<uint8_t>(), file.size(), &header)) return {};
  const auto tables = std::make_unique<jpeg::HuffmanTables>();
  tables->load(file.bytes(), header);
  std::vector<uint8_t> index(jpeg::index_bytes(header));
  if (!jpeg::build_index(file.bytes(), header, *tables, index)) index.clear();
  return index;
}

bool is_ours(const Array& file) {
  if (const auto progressive = jpeg::ProgressiveJpeg::parse(file.bytes())) {
    std::vector<uint8_t> index(progressive->index_bytes());
    return jpeg::build_index(*progressive, index);
  }
  FlJpegHeader header;
  return !index_of(file, header).empty();
}

Chain whole(const Array& file, int reduction) {
  ImageHeader header = read_image_header(file.bytes());
  header.reduction = reduction;
  header.size = {divide_up(header.size.height, reduction), divide_up(header.size.width, reduction)};
  return {file, header, header.channels, DType::kUint8};
}

void expect_windows_of(const Array& expected, const Chain& origin, Dice& dice, int windows) {
  static cpu::CpuBackend fast;  // Reused by all cases, to expose stale tables or lanes.
  EXPECT_TRUE(same_bytes(run(fast, origin), expected)) << "the whole image";
  for (int i = 0; i < windows; ++i) {
    const Copy crop{dice.window(origin.type().size)};
    Chain chain = origin;
    chain.append(crop);
    EXPECT_TRUE(same_bytes(run(fast, chain), reference::apply(crop, expected)))
        << "top " << crop.region.y.begin << ", left " << crop.region.x.begin;
  }
}

Array libjpegs_pixels(const Chain& chain) {
  return jpeg::LibraryDecoder::decode(chain.origin().bytes(),
                                      chain.header().value_or(ImageHeader()));
}

Array sequential_jpeg(Dice& dice, Size size) {
  jpeg::EncodeOptions options = random_jpeg_options(dice);
  options.progressive = false;
  options.subsample_x = dice.between(1, 2);
  return jpeg::encode(random_image(dice, size, dice.pick({1, 3, 3, 3, 3})), options);
}

void expect_both_decoders_equal_libjpeg(const Array& file, Dice& dice) {
  ASSERT_TRUE(is_ours(file));
  const Chain chain = whole(file, dice.pick({1, 1, 1, 1, 2, 4, 8}));
  const Array expected = libjpegs_pixels(chain);
  reference::ReferenceBackend plain;
  EXPECT_TRUE(same_bytes(run(plain, chain), expected)) << "the scalar decoder";
  expect_windows_of(expected, chain, dice, 4);
}

TEST(Jpeg, OursEqualsLibjpegInEveryWindow) {
  for_seeds_and_targets(400, [](Dice& dice) {
    const Array file = sequential_jpeg(dice, dice.size(dice.pick({20, 120, 250})));
    expect_both_decoders_equal_libjpeg(file, dice);
  });
}

TEST(Jpeg, OursEqualsLibjpegWithOddTablesAndSamplings) {
  for_seeds_and_targets(150, [](Dice& dice) {
    const bool dense = dice.one_in(25);
    const Array file = odd_jpeg(dice, dense ? Size{2400, 768} : dice.size(120), dense);
    ASSERT_TRUE(is_ours(file));
    const Chain chain = whole(file, dice.pick({1, 1, 1, 2, 4, 8}));
    expect_windows_of(libjpegs_pixels(chain), chain, dice, 2);
  });
}

TEST(Jpeg, OursEqualsLibjpegAcrossBands) {
  for_seeds_and_targets(12, [](Dice& dice) {
    const int width = dice.pick({700, 2500, 9000}) + dice.between(0, 16);
    const Chain chain = whole(sequential_jpeg(dice, {500000 / width, width}), 1);
    expect_windows_of(libjpegs_pixels(chain), chain, dice, 4);
  });
}

TEST(Jpeg, ProgressiveEqualsLibjpegWithAnyScans) {
  for_seeds_and_targets(200, [](Dice& dice) {
    const Size size = dice.one_in(20) ? Size{40, 3000} : dice.size(dice.pick({20, 120, 250}));
    const Array file = with_random_scans(
        dice, dice.one_in(4) ? odd_jpeg(dice, size, false) : sequential_jpeg(dice, size));
    expect_both_decoders_equal_libjpeg(file, dice);
  });
}

TEST(Jpeg, ADamagedProgressiveFileThatWeTakeIsGoodForLibjpeg) {
  std::array<int, 2> verdicts{};
  for_seeds(600, [&](Dice& dice) {
    const Array file = with_random_scans(dice, odd_jpeg(dice, dice.size(60), false));
    const int size = static_cast<int>(file.size());
    file.data<uint8_t>()[dice.between(size / 3, size - 1)] ^= 1 << dice.between(0, 7);
    ++verdicts[is_ours(file) ? 1 : 0];
    if (is_ours(file)) libjpegs_pixels(whole(file, 1));  // It throws if it disagrees.
  });
  EXPECT_GT(std::ranges::min(verdicts), 30);
}

TEST(Jpeg, AProgressiveFileIsIndexedOnce) {
  Dice dice(0);
  const Array file = jpeg::encode(random_image(dice, {256, 256}, 3), {.progressive = true});
  const TemporaryFolder cache;
  const auto store = std::make_shared<IndexStore>(IndexStore::Location{cache.path(), 1 << 20});
  cpu::CpuBackend fast(store);
  const Chain chain = whole(file, 1);
  for (int read = 0; read < 3; ++read) {
    EXPECT_TRUE(same_bytes(run(fast, chain), libjpegs_pixels(chain)));
  }
  EXPECT_EQ(store->added(), 1);
  EXPECT_EQ(store->hits(), 2);
}

TEST(Jpeg, OtherKindsAreReducedAlikeInEveryWindow) {
  for_seeds_and_targets(60, [](Dice& dice) {
    const Array file =
        jpeg::encode(random_image(dice, dice.size(250), 3), random_jpeg_options(dice));
    const Chain chain = whole(file, dice.pick({2, 4, 8}));
    expect_windows_of(libjpegs_pixels(chain), chain, dice, 4);
  });
}

TEST(Jpeg, OursEqualsLibjpegOnRealFiles) {
  for (const auto& [folder, least] :
       {std::pair{"photos", 250}, {"coco", 45}, {"formats/exif", 9}, {"formats/jpeg", 90}}) {
    const auto path = shared_data(folder);
    if (path.empty()) GTEST_SKIP() << "no test data; set FEEDLINE_TEST_DATA";
    const SourcePtr files = image_folder(path, {.labeled = false});
    int ours = 0;
    for (int64_t i = 0; i < files->size(); ++i) {
      SCOPED_TRACE(files->name(i));
      const Array file = read_file(files->name(i));
      if (!is_ours(file)) continue;
      ++ours;
      const Chain chain = whole(file, 1);
      const Array expected = libjpegs_pixels(chain);
      for_seeds_and_targets(1, [&](Dice& dice) { expect_windows_of(expected, chain, dice, 1); });
    }
    EXPECT_GE(ours, least) << folder;
  }
}

TEST(Jpeg, TheReferenceDecidesWhereTheIdctOverflows) {
  for_seeds_and_targets(60, [](Dice& dice) {
    const Array file = sequential_jpeg(dice, dice.size(60));
    FlJpegHeader header;
    ASSERT_FALSE(index_of(file, header).empty());
    for (uint32_t c = 0; c < header.component_count; ++c) {
      const FlJpegComponent& component = header.components[c];
      std::generate_n(file.data<uint8_t>() + component.quantization,
                      component.wide_quantization ? 128 : 64, [&] { return dice.between(0, 255); });
    }
    const Chain chain = whole(file, dice.pick({1, 1, 2, 4, 8}));
    reference::ReferenceBackend plain;
    expect_windows_of(run(plain, chain), chain, dice, 1);
  });
}

TEST(Jpeg, EveryColourConvertsAsInTheReference) {
  constexpr int kWidth = 256;
  std::array<uint8_t, kWidth> y{};
  std::array<uint8_t, kWidth> cb{};
  std::array<uint8_t, kWidth> cr{};
  std::array<uint8_t, 3 * kWidth> planes{};
  std::iota(cr.begin(), cr.end(), 0);
  for_seeds_and_targets(1, [&](Dice&) {
    for (int row = 0; row < 3 * 256; ++row) {
      y.fill(row / 256 * 127);  // Between them, these leave no chroma's effect clipped.
      cb.fill(row % 256);
      cpu::pixel_kernels().to_rgb(y.data(), cb.data(), cr.data(), planes.data(), kWidth, kWidth);
      for (int x = 0; x < kWidth; ++x) {
        std::array<uint8_t, 3> rgb{};
        fl_jpeg_to_rgb(y[x], cb[x], cr[x], rgb.data());
        ASSERT_EQ(rgb, (std::array{planes[x], planes[kWidth + x], planes[2 * kWidth + x]}));
      }
    }
  });
}

TEST(Jpeg, AWindowReadsOnlyItsOwnSegments) {
  Dice dice(0);
  const Array file = jpeg::encode(random_image(dice, {256, 256}, 3), {.quality = 95});
  FlJpegHeader header;
  const std::vector<uint8_t> index = index_of(file, header);
  const Copy crop{Rect::at(100, 100, {40, 40})};
  const Array expected = reference::apply(crop, libjpegs_pixels(whole(file, 1)));

  // With the index in the store under its key, a file may be noise above and below the window.
  const uint32_t across = fl_jpeg_index_layout(&header).segments_across;
  const auto row_start = [&](int row) {
    return file.data<uint8_t>() + fl_jpeg_load_entry(index.data(), row * across).position / 8;
  };
  std::fill(row_start(0), row_start(6) - 1, 0xFF);
  std::fill(row_start(9) + 2, file.data<uint8_t>() + file.size(), 0xFF);
  const TemporaryFolder cache;
  const auto store = std::make_shared<IndexStore>(IndexStore::Location{cache.path(), 1 << 20});
  store->add(IndexStore::key_of(file.bytes()), index);
  cpu::CpuBackend fast(store);
  Chain chain = whole(file, 1);
  chain.append(crop);
  EXPECT_TRUE(same_bytes(run(fast, chain), expected));
}

}  // namespace
}  // namespace feedline::test
