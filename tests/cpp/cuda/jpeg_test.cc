// Compares the GPU's JPEG decoder with the scalar one, and with libjpeg-turbo.

#include "executors/cuda/host/lowering/jpeg.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "codecs/image/jpeg/index_builder.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "executors/cuda/kernels/batch.h"
#include "executors/cuda/kernels/jpeg/common.h"
#include "feedline/source.h"
#include "gpu_programs.h"
#include "io/file.h"
#include "odd_jpeg.h"

namespace feedline::test {
namespace {

using namespace cuda;

Chain chain_of(const Array& file, int channels = 3, DType dtype = DType::kUint8) {
  return {file, read_image_header(file.bytes()), channels, dtype};
}

FlJpegHeader header_of(const Array& file) {
  FlJpegHeader header{};
  EXPECT_TRUE(fl_jpeg_read_header(file.data<uint8_t>(), file.size(), &header));
  return header;
}

// Returns the file's index, or an empty one if feedline's own decoders cannot read the file.
std::vector<uint8_t> index_of(const Array& file) {
  FlJpegHeader header;
  if (!fl_jpeg_read_header(file.data<uint8_t>(), file.size(), &header)) return {};
  std::vector<uint8_t> index(jpeg::index_bytes(header));
  if (!jpeg::build_index(file.bytes(), header, index)) index.clear();
  return index;
}

Array sequential_jpeg(Dice& dice, Size size) {
  jpeg::EncodeOptions options = random_jpeg_options(dice);
  options.progressive = false;
  options.subsample_x = dice.between(1, 2);
  return jpeg::encode(random_image(dice, size, dice.pick({1, 3, 3, 3, 3})), options);
}

Array noisy_jpeg(Dice& dice, Size size, const jpeg::EncodeOptions& options = {}) {
  const Array image = make_image(size, 3);
  std::generate_n(image.data<uint8_t>(), image.size(), [&] { return dice.between(0, 255); });
  return jpeg::encode(image, options);
}

/// A program whose output is all the memory that a window's planes span.
struct Decoded {
  Item job;
  Planes planes;
  Size size;
  int channels;

  /// Returns the window's pixels in that output, as HWC.
  Array pixels(const Array& output) const {
    const Array image = make_image(size, channels);
    auto* out = image.data<uint8_t>();
    for (int y = 0; y < size.height; ++y) {
      for (int x = 0; x < size.width; ++x) {
        for (int c = 0; c < channels; ++c) {
          *out++ = output.bytes()[c * planes.plane_step + y * planes.row_step + x];
        }
      }
    }
    return image;
  }
};

class CudaJpeg : public testing::Test {
 protected:
  Array indexed(const Array& file) {
    store->add(IndexStore::key_of(file.bytes()), index_of(file));
    return file;
  }

  /// Throws if the GPU cannot decode the file.
  Decoded decode(const Chain& chain, Rect window) {
    GpuProgram program;
    const std::optional<Planes> planes = decode_jpeg(chain, window, store.get(), program);
    if (!planes) throw Error("the file was left to the CPU");
    const int channels = chain.origin_type().channels;
    const Size size = window.size();
    const int64_t bytes =
        (channels - 1) * planes->plane_step + (size.height - 1) * planes->row_step + size.width;
    program.pass<CopyWords>(CopyWords::blocks(bytes), [in = planes->start, out = program.output(),
                                                       bytes](const Addresses& at) {
      return CopyWords::Job{at(in), at(out), bytes, 1};
    });
    return {{Array(DType::kUint8, {bytes}), std::move(program)}, *planes, size, channels};
  }

  void expect_window(const Chain& chain, Rect window, const Array& whole) {
    const Decoded decoded = decode(chain, window);
    EXPECT_TRUE(
        same_bytes(decoded.pixels(run_alone(decoded.job)), reference::apply(Copy{window}, whole)))
        << "top " << window.y.begin << ", left " << window.x.begin;
  }

  void expect_the_references_pixels(const Array& file, Dice& dice) {
    const Chain chain = chain_of(indexed(file), dice.pick({1, 3, 3, 3}));
    reference::ReferenceBackend plain;
    const Array whole = run(plain, chain);
    expect_window(chain, Rect::of(chain.type().size), whole);
    for (int i = 0; i < 3; ++i) expect_window(chain, dice.window(chain.type().size), whole);
  }

  bool declines(const Chain& chain, IndexStore* indexes) {
    GpuProgram program;
    return !decode_jpeg(chain, Rect::of(chain.type().size), indexes, program) &&
           program.buffers().size() == 1 && program.passes().empty();
  }

  TemporaryFolder cache;
  std::shared_ptr<IndexStore> store =
      std::make_shared<IndexStore>(IndexStore::Location{cache.path(), 1 << 30});
};

TEST_F(CudaJpeg, EqualsTheReferenceInEveryWindow) {
  for_seeds(300, [&](Dice& dice) {
    expect_the_references_pixels(sequential_jpeg(dice, dice.size(dice.pick({5, 20, 120, 250}))),
                                 dice);
  });
}

TEST_F(CudaJpeg, EqualsTheReferenceWithOddTablesAndSamplings) {
  for_seeds(150, [&](Dice& dice) {
    expect_the_references_pixels(odd_jpeg(dice, dice.size(dice.pick({6, 120, 120})), false), dice);
  });
}

TEST_F(CudaJpeg, ReadsLongSegmentsOfStuffedBytes) {
  for_seeds(2, [&](Dice& dice) {
    const Array file = odd_jpeg(dice, {dice.pick({8, 600}), 768}, true);
    expect_the_references_pixels(file, dice);
  });
}

TEST_F(CudaJpeg, EqualsTheReferenceWhereTheIdctOverflows) {
  for_seeds(40, [&](Dice& dice) {
    const Array file = sequential_jpeg(dice, dice.size(60));
    const FlJpegHeader header = header_of(file);
    for (const FlJpegComponent& part : std::span(header.components, header.component_count)) {
      std::generate_n(file.data<uint8_t>() + part.quantization, part.wide_quantization ? 128 : 64,
                      [&] { return dice.between(0, 255); });
    }
    expect_the_references_pixels(file, dice);
  });
}

// Each row of the window ends at an entry, and about one entry in 256 is within a 0xFF.
TEST_F(CudaJpeg, AWindowMayEndWithAnySegment) {
  Dice dice(0);
  const Size size{400, 400};
  const Chain chain = chain_of(
      indexed(noisy_jpeg(dice, size, {.quality = 100, .subsample_x = 1, .subsample_y = 1})));
  reference::ReferenceBackend plain;
  const Array whole = run(plain, chain);
  for (int left = 0; left < size.width; left += 16) {
    expect_window(chain, Rect::at(0, left, {size.height, 16}), whole);
  }
}

TEST_F(CudaJpeg, EqualsLibjpegOnRealFiles) {
  struct Set {
    const char* folder;
    int every;
    int least;
  };
  for (const auto& [folder, every, least] : {Set{"photos", 5, 50}, {"formats/jpeg", 1, 55}}) {
    const auto path = shared_data(folder);
    if (path.empty()) GTEST_SKIP() << "no test data; set FEEDLINE_TEST_DATA";
    const SourcePtr files = image_folder(path, {.labeled = false});
    Dice dice(0);
    int ours = 0;
    for (int64_t i = 0; i < files->size(); i += every) {
      SCOPED_TRACE(files->name(i));
      const Array file = read_file(files->name(i));
      if (index_of(file).empty()) continue;
      ++ours;
      const ImageHeader header = read_image_header(file.bytes());
      expect_window(chain_of(indexed(file), header.channels), dice.window(header.size),
                    jpeg::LibraryDecoder::decode(file.bytes(), header));
    }
    EXPECT_GE(ours, least) << folder;
  }
}

TEST_F(CudaJpeg, ABatchOfDifferentFilesTakesOneLaunchAPass) {
  Dice dice(0);
  std::vector<Decoded> samples;
  std::vector<Item> jobs;
  std::vector<Array> expected;
  reference::ReferenceBackend plain;
  for (int i = 0; i < 80; ++i) {
    const Size size = dice.size(150);
    const Array file = i % 3 == 0 ? odd_jpeg(dice, size, false) : sequential_jpeg(dice, size);
    const Chain chain = chain_of(indexed(file), dice.pick({1, 3, 3}));
    const Rect window = dice.window(size);
    jobs.push_back(samples.emplace_back(decode(chain, window)).job);
    expected.push_back(reference::apply(Copy{window}, run(plain, chain)));
  }
  // The smaller workspace needs many groups, and each reuses scratch memory that the last left
  // dirty.
  for (const int64_t cap : {1'000'000'000, 8'000'000}) {
    const Together together = run_together(jobs, cap);
    for (size_t i = 0; i < jobs.size(); ++i) {
      EXPECT_TRUE(same_bytes(samples[i].pixels(together.results[i]), expected[i])) << i;
    }
    if (cap > 8'000'000) {
      EXPECT_EQ(together.launches, 3 + 1);  // With the test's own copy.
    }
  }
}

TEST_F(CudaJpeg, OnlyTheWindowsBytesCrossTheBus) {
  Dice dice(0);
  const Array file = indexed(noisy_jpeg(dice, {640, 640}));
  const auto crossing = [&](Rect window, int copies) {
    return run_together(std::vector(copies, decode(chain_of(file), window).job)).bytes_to_gpu;
  };
  EXPECT_LT(crossing(Rect::at(0, 0, {640, 640}), 1), file.size() * 1.06);
  EXPECT_LT(crossing(Rect::at(0, 300, {640, 30}), 1), file.size() / 6);
  const Rect small = Rect::at(300, 300, {40, 40});
  EXPECT_LT(crossing(small, 1), file.size() / 30);
  EXPECT_LT(crossing(small, 10), 10 * crossing(small, 1) - 9 * 3 * sizeof(JpegTables))
      << "tables that files share cross once";
}

TEST_F(CudaJpeg, DataAfterTheImageStaysBehind) {
  Dice dice(0);
  const Array image = noisy_jpeg(dice, {64, 64});
  const Array file = Array::from_bytes(std::string(image.data<char>(), image.byte_size()) +
                                       std::string(1'000'000, '\xFF'));
  expect_the_references_pixels(file, dice);
  const Item job = decode(chain_of(file), Rect::of({64, 64})).job;
  EXPECT_LT(run_together({&job, 1}).bytes_to_gpu, 20'000);
}

TEST_F(CudaJpeg, ANewFileIsIndexedOnTheWayToTheGpu) {
  Dice dice(0);
  const Chain chain = chain_of(noisy_jpeg(dice, {100, 100}));
  EXPECT_FALSE(declines(chain, nullptr));
  cpu::CpuBackend without_store;
  for (int reading = 0; reading < 2; ++reading) {
    expect_window(chain, Rect::of({100, 100}), run(without_store, chain));
  }
  EXPECT_EQ(std::tuple(store->misses(), store->added(), store->hits()), std::tuple(1, 1, 1));
}

TEST_F(CudaJpeg, ASmallFileNeedsNoStoreButMustBeClean) {
  Dice dice(0);
  const Array file = noisy_jpeg(dice, {24, 24});
  EXPECT_FALSE(declines(chain_of(file), nullptr));
  EXPECT_TRUE(
      declines(chain_of(Array::from_bytes({file.data<char>(), file.byte_size() - 50})), nullptr));
}

TEST_F(CudaJpeg, OtherKindsAreLeftToTheCpu) {
  Dice dice(0);
  const Array file = noisy_jpeg(dice, {24, 24});
  ImageHeader reduced = read_image_header(file.bytes());
  reduced.reduction = 2;
  reduced.size = {12, 12};
  for (const Chain& chain :
       {chain_of(file, 2), chain_of(file, 4), chain_of(file, 3, DType::kUint16),
        Chain(file, reduced, 3, DType::kUint8), random_pixels(dice, {8, 8}, 3),
        chain_of(Array::from_bytes("P5 1 1 255 x")),
        chain_of(noisy_jpeg(dice, {24, 24}, {.progressive = true})),
        chain_of(noisy_jpeg(dice, {24, 24}, {.subsample_x = 4}))}) {
    EXPECT_TRUE(declines(chain, store.get()));
  }
}

TEST_F(CudaJpeg, AnIndexThatCannotBeTheFilesIsRefused) {
  Dice dice(0);
  for (const uint32_t position : {0U, UINT32_MAX}) {
    const Array file = noisy_jpeg(dice, {100, 100});
    std::vector<uint8_t> index = index_of(file);
    const FlJpegEntry entry{position, {}};
    fl_jpeg_store_entry(index.data(), 5, &entry);
    store->add(IndexStore::key_of(file.bytes()), index);
    EXPECT_TRUE(declines(chain_of(file), store.get()));
  }
}

// The pixels are garbage. ASan checks the accesses, and two runs agree only if no kernel has read
// memory that nothing wrote.
TEST_F(CudaJpeg, WrongBytesAndEntriesStayInBounds) {
  for_seeds(100, [&](Dice& dice) {
    const Size size{dice.between(60, 120), dice.between(60, 120)};
    const Array file = dice.one_in(2) ? odd_jpeg(dice, size, false) : sequential_jpeg(dice, size);
    const FlJpegHeader header = header_of(file);
    if (header.file_bytes - header.scan < IndexStore::kStoredFrom) return;
    const int odds = dice.pick({1, 3, 100});
    const int often = dice.pick({0x00, 0xFF, 0xD0, -1});
    for (uint32_t at = header.scan; at < header.file_bytes; ++at) {
      if (!dice.one_in(odds)) continue;
      file.data<uint8_t>()[at] = often >= 0 ? often : dice.between(0, 255);
    }
    // In rising order, or the host would refuse them.
    std::vector<uint32_t> positions(fl_jpeg_index_layout(&header).entries);
    const int lowest = 8 * dice.pick({header.scan, header.file_bytes - 1});
    std::ranges::generate(positions,
                          [&] { return dice.between(lowest, 8 * header.file_bytes - 1); });
    std::ranges::sort(positions);
    std::vector<uint8_t> index(jpeg::index_bytes(header));
    for (uint32_t i = 0; i < positions.size(); ++i) {
      const FlJpegEntry entry{positions[i], {INT16_MAX, INT16_MIN, -1}};
      fl_jpeg_store_entry(index.data(), i, &entry);
    }
    store->add(IndexStore::key_of(file.bytes()), index);
    const Decoded decoded = decode(chain_of(file), dice.window(size));
    EXPECT_TRUE(same_bytes(decoded.pixels(run_alone(decoded.job)),
                           decoded.pixels(run_together({&decoded.job, 1}).results[0])));
  });
}

}  // namespace
}  // namespace feedline::test
