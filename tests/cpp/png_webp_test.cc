// Windows of PNG and WebP files, on first and later reads, against libspng's and libwebp's whole
// decodes.

#include <webp/encode.h>
#include <zlib.h>

#include <optional>
#include <string>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference.h"
#include "codecs/image/mask.h"
#include "codecs/image/png/library_decoder.h"
#include "io/file.h"
#include "support.h"

namespace feedline::test {
namespace {

Array file_of(const std::string& bytes) {
  Array file(DType::kUint8, {std::ssize(bytes)});
  std::ranges::copy(bytes, file.data<char>());
  return file;
}

std::string four_bytes(uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16),
          static_cast<char>(value >> 8), static_cast<char>(value)};
}

Bytef* zlib_bytes(const std::string& bytes) {
  return reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
}

std::string png_chunk(const std::string& type, const std::string& data) {
  const std::string covered = type + data;
  return four_bytes(data.size()) + covered +
         four_bytes(crc32(0, zlib_bytes(covered), covered.size()));
}

std::string noise_bytes(Dice& dice, int count) {
  std::string bytes(count, 0);
  for (char& byte : bytes) byte = static_cast<char>(dice.between(0, 255));
  return bytes;
}

/// A PNG before compression. Any bytes are valid filtered data, so nothing needs filtering here.
struct PngParts {
  std::string head;  ///< All that comes before the first IDAT.
  std::string scanlines;
  int stride;
};

std::string png_head(Size size, int depth, int color_type) {
  const std::string format{static_cast<char>(depth), static_cast<char>(color_type), 0, 0, 0};
  return "\x89PNG\r\n\x1a\n" +
         png_chunk("IHDR", four_bytes(size.width) + four_bytes(size.height) + format);
}

PngParts random_png_parts(Dice& dice, Size size) {
  const int type = dice.pick({0, 2, 2, 3, 4, 6});
  int depth = dice.pick({8, 8, 16});
  if (type == 0) depth = dice.pick({1, 2, 4, 8, 8, 16});
  if (type == 3) depth = dice.pick({1, 2, 4, 8, 8});
  const int channels = std::array{1, 0, 3, 1, 2, 0, 4}[type];
  PngParts parts{png_head(size, depth, type), "", 1 + divide_up(size.width * channels * depth, 8)};
  if (type == 3) {
    const int colors = dice.between(1, 1 << depth);
    parts.head += png_chunk("PLTE", noise_bytes(dice, 3 * colors));
    if (dice.one_in(2)) parts.head += png_chunk("tRNS", noise_bytes(dice, dice.between(1, colors)));
  } else if (dice.one_in(10)) {
    parts.head += png_chunk("tRNS", std::string(size_t{2} * channels, 0));
  }
  // Small residuals give Paeth ties, and repeated rows give long matches.
  const int spread = dice.pick({1, 3, 128});
  const int change = dice.pick({1, 5, 100});
  int filter = dice.between(0, 4);
  for (int y = 0; y < size.height; ++y) {
    if (dice.one_in(change)) filter = dice.between(0, 4);
    if (y > 0 && dice.one_in(6)) {
      const size_t earlier = dice.between(0, y - 1);
      parts.scanlines += parts.scanlines.substr(earlier * parts.stride, parts.stride);
      continue;
    }
    parts.scanlines += static_cast<char>(filter);
    for (int x = 1; x < parts.stride; ++x) {
      parts.scanlines += static_cast<char>(dice.between(-spread, spread));
    }
  }
  return parts;
}

// Makes stored, fixed, dynamic and empty blocks of many sizes.
std::string deflate_randomly(Dice& dice, const std::string& data) {
  z_stream stream{};
  deflateInit2(&stream, dice.pick({0, 1, 6, 6}), Z_DEFLATED, dice.pick({9, 15, 15}),
               dice.pick({1, 4, 8, 9}), dice.between(Z_DEFAULT_STRATEGY, Z_FIXED));
  std::string out(data.size() * 2 + 4096, 0);
  stream.next_in = zlib_bytes(data);
  stream.next_out = zlib_bytes(out);
  stream.avail_out = out.size();
  for (int flushes = dice.pick({0, 0, 1, 9}); flushes > 0; --flushes) {
    const int left = static_cast<int>(data.size() - stream.total_in);
    stream.avail_in = dice.pick({left, dice.between(0, left), dice.between(0, left / 8)});
    deflate(&stream, dice.pick({Z_PARTIAL_FLUSH, Z_SYNC_FLUSH, Z_FULL_FLUSH, Z_BLOCK}));
  }
  stream.avail_in = data.size() - stream.total_in;
  EXPECT_EQ(deflate(&stream, Z_FINISH), Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

std::string assemble_png(Dice& dice, const std::string& head, const std::string& stream) {
  std::string file = head;
  const int longest = dice.pick({7, 500, 8192, 1 << 30});
  for (size_t at = 0; at < stream.size();) {
    const int length = dice.one_in(2) ? longest : dice.between(0, longest);
    file += png_chunk("IDAT", stream.substr(at, length));
    at += length;
  }
  return file + png_chunk("IEND", "");
}

void spoil(Dice& dice, std::string& bytes) {
  const int size = static_cast<int>(bytes.size());
  // Damage near the end is the kind that a crop could hide.
  const int at = size - dice.between(1, std::min(size, dice.pick({6, 30, size, size})));
  if (dice.one_in(4)) {
    bytes.resize(at);
  } else {
    bytes[at] = static_cast<char>(bytes[at] ^ 1 << dice.between(0, 7));
  }
}

template <typename Function>
auto unless_bad(Function function) -> std::optional<decltype(function())> {
  try {
    return function();
  } catch (const DataError&) {
    return std::nullopt;
  }
}

void expect_same_outcome(const std::optional<Array>& ours, const std::optional<Array>& theirs) {
  ASSERT_EQ(ours.has_value(), theirs.has_value());
  if (ours && theirs) {
    EXPECT_TRUE(same_bytes(*ours, *theirs));
  }
}

class WindowedCodecs : public testing::Test {
 protected:
  // Returns whether the file is good.
  bool expect_the_librarys_outcome(const Array& file, Dice& dice, int windows) {
    const auto header = unless_bad([&] { return read_image_header(file.bytes()); });
    if (!header || header->size.area() > 1 << 22) return false;
    ImageHeader for_library = *header;
    for_library.has_windows = false;
    const auto decoded = [&](const ImageHeader& as, int channels, DType dtype) {
      return unless_bad([&] { return decode_image(file.bytes(), as, channels, dtype); });
    };
    const auto whole = decoded(for_library, header->channels, header->dtype);
    expect_same_outcome(decoded(*header, header->channels, header->dtype), whole);
    if (header->codec->name == "PNG") expect_the_librarys_labels(file.bytes(), *header);

    const int channels = dice.one_in(2) ? header->channels : dice.between(1, 4);
    const auto expected = decoded(for_library, channels, DType::kUint8);
    for (int i = 0; i < windows; ++i) {
      const Copy crop{dice.window(header->size)};
      Chain chain(file, *header, channels, DType::kUint8);
      chain.append(crop);
      expect_same_outcome(unless_bad([&] { return run(backend_, chain); }),
                          expected ? std::optional(reference::apply(crop, *expected)) : expected);
    }
    return whole.has_value();
  }

  static void expect_the_librarys_labels(Bytes file, const ImageHeader& header) {
    const png::Format format = png::read_format(file);
    if (!format.indexed && format.depth != 1) return;
    const auto labels = unless_bad([&] {
      const Array rows = png::read_rows_with_library(file, format);
      const auto [height, width] = header.size;
      Array mask(DType::kUint8, {height, width});
      for (int64_t i = 0; i < mask.size(); ++i) {
        const Bytes row = rows.bytes().subspan(i / width * rows.shape()[1]);
        mask.data<uint8_t>()[i] = unpack_bits(row, format.depth, i % width);
      }
      return mask;
    });
    expect_same_outcome(unless_bad([&] { return decode_mask(file, header); }), labels);
  }

  // The first window is a first read, whichever target met the same file before.
  bool check(const std::string& file, Dice& dice, int windows) {
    return expect_the_librarys_outcome(file_of(file + std::to_string(++files_)), dice, windows);
  }

  // libspng would give the right pixels too, so this is the only sign that it was not needed.
  static bool is_clean(const std::string& file) {
    struct Discard final : RowSink {
      void add_rows(const uint8_t* /*rows*/, int64_t /*stride*/, int /*count*/) override {}
    } sink;
    const Bytes bytes(zlib_bytes(file), file.size());
    const ImageHeader header = read_image_header(bytes);
    Arena arena;
    return header.codec->decode_window(bytes, header, Rect::of({1, 1}), false, arena, sink);
  }

  void check_good_png(Dice& dice, Size size) {
    const PngParts parts = random_png_parts(dice, size);
    const std::string file =
        assemble_png(dice, parts.head, deflate_randomly(dice, parts.scanlines));
    EXPECT_TRUE(check(file, dice, 4));
    EXPECT_TRUE(is_clean(file));
  }

  const IndexStore& store() const { return *store_; }

 private:
  TemporaryFolder folder_;
  std::shared_ptr<IndexStore> store_ =
      std::make_shared<IndexStore>(IndexStore::Location{folder_.path(), 1 << 30});
  cpu::CpuBackend backend_{store_};
  int files_ = 0;
};

TEST_F(WindowedCodecs, APngWindowHasLibspngsPixels) {
  for_seeds_and_targets(200, [&](Dice& dice) { check_good_png(dice, dice.size(150)); });
  EXPECT_GT(store().added(), 30);
  EXPECT_EQ(store().hits(), 3 * store().added());
}

TEST_F(WindowedCodecs, ALargePngIsInflatedInPieces) {
  for_seeds(12, [&](Dice& dice) {
    check_good_png(dice, dice.pick<Size>({{700, 500}, {40, 9000}, {30000, 11}}));
  });
}

TEST_F(WindowedCodecs, ADamagedPngGetsLibspngsVerdictWhateverTheCrop) {
  int good = 0;
  int bad = 0;
  for_seeds_and_targets(250, [&](Dice& dice) {
    PngParts parts = random_png_parts(dice, {dice.between(1, 100), dice.between(1, 100)});
    const int kind = dice.between(0, 5);
    if (kind == 0) parts.scanlines[parts.scanlines.size() - parts.stride] = 5;
    if (kind == 1) parts.scanlines.pop_back();
    if (kind == 2) parts.scanlines += noise_bytes(dice, dice.pick({1, 1000}));
    std::string stream = deflate_randomly(dice, parts.scanlines);
    if (kind == 3 || kind == 4) spoil(dice, stream);
    std::string file = assemble_png(dice, parts.head, stream);
    if (kind == 5) spoil(dice, file);
    ++(check(file, dice, 3) ? good : bad);
  });
  EXPECT_GT(good, 40);
  EXPECT_GT(bad, 100);
}

TEST_F(WindowedCodecs, LibspngFinishesAPngThatOnlyItTakes) {
  for_seeds(3, [&](Dice& dice) {
    const PngParts parts = random_png_parts(dice, {700, 300});
    const std::string stream = deflate_randomly(dice, parts.scanlines + "surplus");
    EXPECT_TRUE(check(assemble_png(dice, parts.head, stream), dice, 3));
  });
  EXPECT_EQ(store().added(), 0);
}

// One black pixel, in a block whose codes are for the literal 0 and for the end of the block. With
// 2 bits for the latter, one code is unused: ISA-L takes that, and zlib does not.
std::string png_with_end_code_of(int end_bits) {
  std::string stream = "\x78\x01";
  int used = 0;
  const auto put = [&](int value, int bits) {
    for (int i = 0; i < bits; ++i, ++used) {
      if (used % 8 == 0) stream += '\0';
      stream.back() = static_cast<char>(stream.back() | (value >> i & 1) << used % 8);
    }
  };
  put(0b101, 3);  // The last block, with dynamic codes.
  put(0, 10);     // 257 literal codes and one distance code.
  put(14, 4);
  // The code lengths 0, 1, 2 and "zeros" have two bits each.
  for (const int symbol : {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1}) {
    put(symbol <= 2 || symbol == 18 ? 2 : 0, 3);
  }
  const auto put_length = [&](int length) { put(std::array{0b00, 0b10, 0b01}[length], 2); };
  put_length(1);
  for (const int zeros : {138, 117}) put(0b11 | (zeros - 11) << 2, 9);
  put_length(end_bits);
  put_length(0);
  put(0, 2);
  put(1, end_bits);
  return png_head({1, 1}, 8, 0) + png_chunk("IDAT", stream + four_bytes(0x20001)) +
         png_chunk("IEND", "");
}

TEST_F(WindowedCodecs, AnIncompleteHuffmanCodeIsDamage) {
  Dice dice(0);
  EXPECT_TRUE(is_clean(png_with_end_code_of(1)));
  EXPECT_TRUE(check(png_with_end_code_of(1), dice, 1));
  EXPECT_FALSE(check(png_with_end_code_of(2), dice, 1));
}

std::string random_webp(Dice& dice) {
  const Size size = dice.one_in(3) ? dice.size(100) : Size{dice.between(40, 110), 90};
  const Array image = random_image(dice, size, 4);
  WebPConfig config;
  WebPPicture picture;
  EXPECT_TRUE(WebPConfigInit(&config) != 0 && WebPPictureInit(&picture) != 0);
  config.lossless = dice.one_in(4) ? 1 : 0;
  config.quality = dice.pick({5.F, 50.F, 90.F});
  config.method = dice.between(0, 3);
  config.filter_type = dice.between(0, 1);
  config.filter_strength = dice.pick({0, 60, 100});
  config.partitions = dice.between(0, 3);
  config.alpha_compression = dice.one_in(4) ? 0 : 1;
  config.alpha_filtering = dice.between(0, 2);
  config.alpha_quality = dice.pick({10, 100});
  picture.use_argb = config.lossless;
  picture.height = size.height;
  picture.width = size.width;
  const auto import = dice.one_in(2) ? WebPPictureImportRGBA : WebPPictureImportRGBX;
  import(&picture, image.data<uint8_t>(), 4 * size.width);
  WebPMemoryWriter writer;
  WebPMemoryWriterInit(&writer);
  picture.writer = WebPMemoryWrite;
  picture.custom_ptr = &writer;
  EXPECT_NE(WebPEncode(&config, &picture), 0);
  std::string file(writer.mem, writer.mem + writer.size);
  WebPMemoryWriterClear(&writer);
  WebPPictureFree(&picture);
  // An encoder seldom picks some of the alpha filters, but any data is valid under each.
  if (constexpr size_t kAlphaChunk = 30; file.find("ALPH") == kAlphaChunk) {
    char& settings = file[kAlphaChunk + 8];
    settings = static_cast<char>((settings & ~0b1100) | dice.between(0, 3) << 2);
  }
  return file;
}

TEST_F(WindowedCodecs, AWebpWindowHasThePixelsOfAWholeDecode) {
  for_seeds_and_targets(80, [&](Dice& dice) {
    const std::string file = random_webp(dice);
    EXPECT_TRUE(check(file, dice, 12));
    EXPECT_TRUE(is_clean(file));
  });
  EXPECT_GT(store().added(), 20);
  EXPECT_EQ(store().hits(), 11 * store().added());
}

TEST_F(WindowedCodecs, ADamagedWebpGetsTheSameVerdictWhateverTheCrop) {
  int good = 0;
  int bad = 0;
  for_seeds(300, [&](Dice& dice) {
    std::string file = random_webp(dice);
    spoil(dice, file);
    ++(check(file, dice, 4) ? good : bad);
  });
  EXPECT_GT(good, 50);
  EXPECT_GT(bad, 50);
}

TEST_F(WindowedCodecs, RealFilesWholeAndDamaged) {
  const auto formats = shared_data("formats");
  if (formats.empty()) GTEST_SKIP() << "no test data; set FEEDLINE_TEST_DATA";
  int good = 0;
  for_seeds_and_targets(1, [&](Dice& dice) {
    for (const char* format : {"png", "webp"}) {
      for (const auto& entry : std::filesystem::directory_iterator(formats / format)) {
        SCOPED_TRACE(entry.path());
        const Array bytes = read_file(entry.path());
        std::string file(bytes.data<char>(), bytes.byte_size());
        good += check(file, dice, 4) ? 1 : 0;
        spoil(dice, file);
        check(file, dice, 2);
      }
    }
  });
  EXPECT_GT(good, 100);
}

}  // namespace
}  // namespace feedline::test
