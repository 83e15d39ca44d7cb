// Compares the decoders of unpacked JPEGs, scalar and vector, with libjpeg-turbo on the originals.

#include <algorithm>
#include <cstring>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "codecs/image/jpeg/library_decoder.h"
#include "codecs/image/jpeg/unpacked_writer.h"
#include "core/rows.h"
#include "feedline/error.h"
#include "odd_jpeg.h"
#include "prepare/storage_speed.h"
#include "support.h"

namespace feedline::test {
namespace {

/// Keeps a file's rows apart from its head, and notes which bytes are read.
class WatchedRows final : public jpeg::UnpackedStorage {
 public:
  explicit WatchedRows(Array file) : file_(std::move(file)) {}

  int64_t size() const override { return file_.size(); }
  void read(int64_t offset, std::span<uint8_t> out) const override {
    ASSERT_LE(offset + std::ssize(out), size());
    std::memcpy(out.data(), file_.data<uint8_t>() + offset, out.size());
    first_read = std::min(first_read, offset);
    bytes_read += std::ssize(out);
  }
  Array read_whole() const override { return file_; }
  void refuse(const std::string& reason) const override {
    throw DataError("in storage: " + reason);
  }

  mutable int64_t first_read = INT64_MAX;
  mutable int64_t bytes_read = 0;

 private:
  Array file_;
};

ImageHeader reduced_header(const Array& file, int reduction) {
  ImageHeader header = read_image_header(file.bytes());
  header.reduction = reduction;
  header.size = {divide_up(header.size.height, reduction), divide_up(header.size.width, reduction)};
  return header;
}

jpeg::UnpackedHead head_of(const Array& file) { return {file.bytes(), file.size()}; }

Array must_unpack(const Array& original) {
  std::optional<Array> file = jpeg::unpack(original.bytes());
  if (!file) throw Error("the file was not unpacked");
  return *file;
}

Chain unpacked_chain(const Array& file, int reduction,
                     const std::shared_ptr<WatchedRows>& rows = nullptr) {
  const ImageHeader header = reduced_header(file, reduction);
  const Array start = rows ? slice_rows(file, 0, head_of(file).offset(0)).clone() : file;
  Chain chain(start, header, header.channels, DType::kUint8);
  chain.mark_unpacked(rows);
  return chain;
}

void expect_unpacked_windows(const Array& file, int reduction, const Array& expected, Dice& dice) {
  cpu::CpuBackend fast;
  for (const bool is_stored : {false, true}) {
    const Chain origin =
        unpacked_chain(file, reduction, is_stored ? std::make_shared<WatchedRows>(file) : nullptr);
    EXPECT_TRUE(same_bytes(run(fast, origin), expected)) << "the whole image";
    for (int i = 0; i < 2; ++i) {
      const Copy crop{dice.window(origin.type().size)};
      Chain chain = origin;
      chain.append(crop);
      EXPECT_TRUE(same_bytes(run(fast, chain), reference::apply(crop, expected)))
          << "top " << crop.region.y.begin << ", left " << crop.region.x.begin;
    }
  }
}

void expect_libjpegs_pixels(const Array& original, int reduction, Dice& dice) {
  const Array expected =
      jpeg::LibraryDecoder::decode(original.bytes(), reduced_header(original, reduction));
  const Array file = must_unpack(original);
  reference::ReferenceBackend plain;
  const Chain chain = unpacked_chain(file, reduction, std::make_shared<WatchedRows>(file));
  EXPECT_TRUE(same_bytes(run(plain, chain), expected)) << "the reference decoder";
  expect_unpacked_windows(file, reduction, expected, dice);
}

Array unpackable_jpeg(Dice& dice, Size size) {
  jpeg::EncodeOptions options = random_jpeg_options(dice);
  options.subsample_x = dice.between(1, 2);
  return jpeg::encode(random_image(dice, size, dice.pick({1, 3, 3, 3})), options);
}

// Makes a row's checksum fit its bytes again.
void mend_row_checksum(const Array& file, int row) {
  const jpeg::UnpackedHead head = head_of(file);
  const uint32_t checksum =
      jpeg::unpacked_checksum(file.bytes().first(head.offset(row + 1)).subspan(head.offset(row)));
  const size_t entry = head.header().scan + row * jpeg::UnpackedHead::kEntryBytes;
  std::memcpy(file.data<uint8_t>() + entry + 4, &checksum, sizeof checksum);
}

TEST(UnpackedJpeg, EqualsLibjpegInEveryWindow) {
  for_seeds_and_targets(120, [](Dice& dice) {
    const Array original = unpackable_jpeg(dice, dice.size(dice.pick({20, 120, 200})));
    expect_libjpegs_pixels(original, dice.pick({1, 1, 1, 2, 4, 8}), dice);
  });
}

TEST(UnpackedJpeg, EqualsLibjpegWithOddTablesAndSamplings) {
  for_seeds_and_targets(50, [](Dice& dice) {
    expect_libjpegs_pixels(odd_jpeg(dice, dice.size(120), false), dice.pick({1, 1, 2, 4, 8}), dice);
  });
}

TEST(UnpackedJpeg, EqualsLibjpegInRowsThatTakeSeveralStepsAndReads) {
  for_seeds_and_targets(6, [](Dice& dice) {
    const int width = dice.pick({600, 2500, 6000}) + dice.between(0, 16);
    expect_libjpegs_pixels(unpackable_jpeg(dice, {200000 / width, width}), 1, dice);
  });
}

TEST(UnpackedJpeg, OtherSamplingsAreDeclined) {
  Dice dice(0);
  const Array original = jpeg::encode(random_image(dice, {40, 40}, 3), {.subsample_x = 4});
  EXPECT_FALSE(jpeg::unpack(original.bytes()));
}

TEST(UnpackedJpeg, AWindowReadsAndChecksOnlyItsOwnRows) {
  Dice dice(0);
  const Array file = must_unpack(jpeg::encode(random_image(dice, {128, 128}, 1), {}));
  const jpeg::UnpackedHead head = head_of(file);
  const auto crop_of = [&](const std::shared_ptr<WatchedRows>& rows) {
    Chain chain = unpacked_chain(file, 1, rows);
    chain.append(Copy{Rect::at(42, 10, {20, 20})});  // This lies in the rows of MCUs 5 to 7.
    cpu::CpuBackend fast;
    return run(fast, chain);
  };
  const auto rows = std::make_shared<WatchedRows>(file);
  const Array expected = crop_of(rows);
  EXPECT_EQ(rows->first_read, head.offset(5));
  EXPECT_EQ(rows->bytes_read, head.offset(8) - head.offset(5));

  for (int64_t at = head.offset(4); at < head.offset(9); ++at) {
    file.data<uint8_t>()[at] ^= 0x10;
    if (at >= head.offset(5) && at < head.offset(8)) {
      EXPECT_THROW(crop_of(rows), DataError) << at;
    } else {
      EXPECT_TRUE(same_bytes(crop_of(rows), expected)) << at;
    }
    file.data<uint8_t>()[at] ^= 0x10;
  }
}

// This also gives coefficients that overflow the IDCT, where the reference defines the result.
TEST(UnpackedJpeg, BothDecodersTakeOrRefuseARowWhateverItHolds) {
  int refused = 0;
  int taken = 0;
  for_seeds_and_targets(200, [&](Dice& dice) {
    const Array file = must_unpack(unpackable_jpeg(dice, dice.size(50)));
    const jpeg::UnpackedHead head = head_of(file);
    const int row = dice.between(0, static_cast<int>(head.header().mcus_down) - 1);
    for (int changes = dice.between(1, 3); changes > 0; --changes) {
      const int at = dice.between(static_cast<int>(head.offset(row)),
                                  static_cast<int>(head.offset(row + 1)) - 1);
      file.data<uint8_t>()[at] = dice.between(0, 255);
    }
    mend_row_checksum(file, row);
    const int reduction = dice.pick({1, 1, 2, 4, 8});
    Array expected;
    try {
      reference::ReferenceBackend plain;
      expected = run(plain, unpacked_chain(file, reduction));
    } catch (const DataError&) {
      ++refused;
      cpu::CpuBackend fast;
      EXPECT_THROW(run(fast, unpacked_chain(file, reduction)), DataError);
      return;
    }
    ++taken;
    expect_unpacked_windows(file, reduction, expected, dice);
  });
  EXPECT_GT(refused, 20);
  EXPECT_GT(taken, 20);
}

TEST(UnpackedJpeg, StorageIsSlowWhileReadsOftenWait) {
  using namespace std::chrono_literals;
  StorageSpeed speed;
  const auto read = [&](int count, int waiting_one_in) {
    for (int i = 1; i <= count; ++i) speed.add_read(60000, i % waiting_one_in == 0 ? 2ms : 10us);
    return speed.is_slow();
  };
  EXPECT_FALSE(read(1000, 50));
  EXPECT_TRUE(read(8, 1));
  EXPECT_TRUE(read(1000, 5));
  EXPECT_FALSE(read(1000, 2000));
}

TEST(UnpackedJpeg, AFileOfAnotherSizeIsRefused) {
  Dice dice(0);
  const Array file = must_unpack(unpackable_jpeg(dice, {30, 30}));
  for (int64_t size = 0; size < file.size(); ++size) {
    EXPECT_THROW(head_of(slice_rows(file, 0, size).clone()), DataError) << size;
  }
}

}  // namespace
}  // namespace feedline::test
