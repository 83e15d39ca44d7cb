// Compares the programs that decode JPEGs with the reference back end.

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "chains.h"
#include "codecs/image/jpeg/portable/header.h"
#include "executors/pim/host/lowering/lower.h"
#include "io/file.h"
#include "odd_jpeg.h"
#include "pipeline/pipeline.h"
#include "random_primitives.h"

namespace feedline::test {
namespace {

using Programs = std::vector<std::string_view>;

Array baseline_jpeg(Dice& dice, Size size) {
  jpeg::EncodeOptions options = random_jpeg_options(dice);
  options.subsample_x = std::min(options.subsample_x, 2);
  options.progressive = false;
  return jpeg::encode(random_image(dice, size, dice.one_in(5) ? 1 : 3), options);
}

/// Returns a chain that decodes the file. A gray file is sometimes decoded to RGB.
Chain decoded(Dice& dice, const Array& file) {
  const ImageHeader header = read_image_header(file.bytes());
  Chain chain(file, header, dice.pick({header.channels, 3}), DType::kUint8);
  chain.set_layout(dice.pick({Layout::kHWC, Layout::kCHW}));
  return chain;
}

Chain cropped(Dice& dice, const Array& file) {
  Chain chain = decoded(dice, file);
  if (!dice.one_in(4)) chain.append(Copy{dice.window(chain.type().size)});
  return chain;
}

void expect_cpu_bytes(const Chain& chain) {
  static cpu::CpuBackend fast;
  EXPECT_TRUE(same_bytes(run_on_dpu(chain, Engine::kSimulated), run(fast, chain)));
}

TEST(PimJpeg, DecodesEveryWindowAsTheReferenceDoes) {
  for_seeds(200, [](Dice& dice) {
    const Size size = dice.one_in(10) ? Size{dice.side(20), dice.between(500, 1300)}
                                      : dice.size(dice.pick({6, 40, 120}));
    const Chain chain = cropped(dice, baseline_jpeg(dice, size));
    EXPECT_EQ(programs_of(chain), Programs{"jpeg"});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimJpeg, TakesOddTablesAndSamplings) {
  for_seeds(100, [](Dice& dice) {
    const bool dense = dice.one_in(25);
    Chain chain = decoded(dice, odd_jpeg(dice, dense ? Size{2400, 768} : dice.size(100), dense));
    chain.append(Copy{dice.window(dense ? Size{40, 768} : chain.type().size)});
    if (dense) return expect_cpu_bytes(chain);
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimJpeg, OverflowsAsTheReferenceDoes) {
  for_seeds(80, [](Dice& dice) {
    const Array file = baseline_jpeg(dice, dice.size(50));
    FlJpegHeader header;
    ASSERT_TRUE(fl_jpeg_read_header(file.data<uint8_t>(), file.size(), &header));
    for (const FlJpegComponent& part : std::span(header.components, header.component_count)) {
      auto* table = file.data<uint8_t>() + part.quantization;
      for (int i = part.wide_quantization ? 128 : 64; i-- > 0;) table[i] = dice.between(0, 255);
    }
    expect_reference_bytes_on_dpu(decoded(dice, file));
  });
}

TEST(PimJpeg, DecodesCropsResamplesAndFlipsInOnePass) {
  for_seeds(150, [](Dice& dice) {
    const bool wide = dice.one_in(8);
    const Size size = wide ? Size{dice.side(20), dice.between(500, 1500)} : dice.size(100);
    Chain chain =
        cropped(dice, dice.one_in(5) ? odd_jpeg(dice, size, false) : baseline_jpeg(dice, size));
    const Size out = wide ? Size{dice.side(10), dice.between(50, 600)} : dice.size(70);
    chain.append(dice.one_in(3) ? random_resample(dice, out) : Resample{out});
    chain.append(
        Copy{dice.one_in(2) ? dice.window(out) : Rect::of(out), dice.one_in(3), dice.one_in(2)});
    EXPECT_EQ(programs_of(chain), Programs{"jpeg_resample"});
    expect_reference_bytes_on_dpu(chain);
  });
}

TEST(PimJpeg, TakesTheLongestSides) {
  for_seeds(4, [](Dice& dice) {
    for (const Size size : {Size{FL_JPEG_MAX_SIDE, 9}, Size{9, FL_JPEG_MAX_SIDE}}) {
      Chain chain = decoded(dice, baseline_jpeg(dice, size));
      const Size part{std::min(size.height, 700), std::min(size.width, 700)};
      chain.append(Copy{Rect::at(size.height - part.height, size.width - part.width, part)});
      if (dice.one_in(2)) chain.append(Resample{{20, 20}});
      expect_cpu_bytes(chain);
    }
  });
}

TEST(PimJpeg, TakesEveryBaselineFileOfTheSuites) {
  for (const auto& [folder, least] : {std::pair{"formats/exif", 9}, {"formats/jpeg", 55}}) {
    const auto path = shared_data(folder);
    if (path.empty()) GTEST_SKIP() << "no test data; set FEEDLINE_TEST_DATA";
    const SourcePtr files = image_folder(path, {.labeled = false});
    int taken = 0;
    for (int i = 0; i < files->size(); ++i) {
      SCOPED_TRACE(files->name(i));
      const Array file = read_file(files->name(i));
      FlJpegHeader header;
      if (!fl_jpeg_read_header(file.data<uint8_t>(), file.size(), &header)) continue;
      Dice dice(i);
      Chain chain = decoded(dice, file);
      // The last rows depend on all that came before them in the scan.
      const auto [height, width] = chain.type().size;
      chain.append(Copy{Rect{{std::max(height - 40, 0), height}, {0, width}}});
      if (programs_of(chain).empty()) continue;
      ++taken;
      expect_cpu_bytes(chain);
    }
    EXPECT_GE(taken, least) << folder;
  }
}

TEST(PimJpeg, TrainsOnThePhotosWithinItsBudget) {
  const auto path = shared_data("photos");
  if (path.empty()) GTEST_SKIP() << "no test data; set FEEDLINE_TEST_DATA";
  const SourcePtr files = image_folder(path, {.labeled = false});
  const Pipeline pipeline(files, {Op("DecodeImage"), Op("RandomResizedCrop", {{"size", 224}}),
                                  Op("RandomHorizontalFlip")});
  cpu::CpuBackend fast;
  pim::Counters total;
  int runs = 0;
  for (int64_t i = 0; i < files->size(); ++i) {
    SCOPED_TRACE(files->name(i));
    const Chain chain =
        pipeline.apply(files->read(i), {.position = static_cast<uint64_t>(i)}, fast)["image"]
            .ensure_chain();
    const Array out(DType::kUint8, chain.shape());
    const auto task = pim::lower(chain, out, nullptr);
    if (!task) FAIL() << "refused";
    ASSERT_EQ(task->passes.size(), 1);
    EXPECT_LE(task->passes[0].parameters.size(), 256);
    if (effort() == 1 && i % 10 != 0) continue;  // All of them take a quarter of a minute.
    const pim::Counters counters = run_task(*task, Engine::kSimulated);
    EXPECT_TRUE(same_bytes(out, run(fast, chain)));
    EXPECT_NEAR(task->passes[0].predicted_cycles, counters.cycles, counters.cycles / 4.0);
    total += counters;
    ++runs;
  }
  EXPECT_LE(total.cycles, int64_t{25'000'000} * runs);
  EXPECT_GE(total.issue_use(), 0.85);
}

}  // namespace
}  // namespace feedline::test
