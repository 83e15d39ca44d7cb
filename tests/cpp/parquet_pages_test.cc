#include <fmt/format.h>

#include <random>

#include "core/text.h"
#include "parquet_writer.h"
#include "sources/parquet/cell_index.h"
#include "sources/parquet/cell_reader.h"

namespace feedline::test {
namespace {

using parquet::CellIndex;
using parquet::Codec;
using parquet::ColumnChunk;
using parquet::Encoding;

class CountingReader final : public ByteReader {
 public:
  explicit CountingReader(std::string_view bytes) : reader_(bytes) {}

  int64_t end() const override { return reader_.end(); }
  // The view is a copy, so that a sanitizer notices if it is used after the next call.
  std::string_view view(int64_t offset, int64_t count) override {
    if (offset >= fails_from) throw DataError("the network is down");
    const std::string_view bytes = reader_.view(offset, count);
    total += std::ssize(bytes);
    largest = std::max(largest, std::ssize(bytes));
    copy_ = std::vector<char>(bytes.begin(), bytes.end());
    return {copy_.data(), copy_.size()};
  }

  int64_t total = 0;
  int64_t largest = 0;
  int64_t fails_from = INT64_MAX;

 private:
  MemoryReader reader_;
  std::vector<char> copy_;
};

std::string noise_cell(Dice& dice, int size) {
  std::mt19937_64 bits(dice.between(0, 1 << 30));
  std::string bytes;
  while (std::ssize(bytes) < size) bytes += little_endian(bits(), 8);
  return bytes.substr(0, size);
}

// Values that Snappy makes long literals of, or copies from near and far, or patterns.
Cells random_cells(Dice& dice, bool has_nulls) {
  const std::string shared = noise_cell(dice, 3000);
  const int largest = dice.pick({3, 100, 5000, 150'000});
  Cells cells(dice.between(1, std::min(400, 1'000'000 / largest)));
  for (size_t i = 0; i < cells.size(); ++i) {
    const int size = dice.between(0, largest);
    if (i > 0 && dice.one_in(4)) {
      cells[i] = cells[dice.one_in(2) ? i - 1 : dice.between(0, static_cast<int>(i) - 1)];
    } else if (!has_nulls || !dice.one_in(5)) {
      std::string value;
      while (std::ssize(value) < size) {
        const int part = dice.between(1, size);
        value += dice.one_in(2)   ? noise_cell(dice, part)
                 : dice.one_in(4) ? std::string(part % 300, 'x')
                                  : shared.substr(dice.between(0, 50), part);
      }
      cells[i] = value.substr(0, size);
    }
  }
  return cells;
}

std::optional<CellIndex> index_chunk(std::string_view file, const ColumnChunk& chunk) {
  CountingReader reader(file);
  CellIndex index;
  if (!index.add_chunk(reader, chunk)) return std::nullopt;
  std::optional<CellIndex> loaded = CellIndex::deserialize(index.serialize());
  EXPECT_TRUE(loaded.has_value());
  return loaded;
}

CellIndex index_written(const ChunkWriter& writer) {
  return index_chunk(writer.file, writer.chunk).value_or(CellIndex());
}

// A damaged row gives "damaged".
Cells indexed_cells(std::string_view file, const CellIndex& index) {
  Cells cells(index.rows());
  for (int64_t row = 0; row < index.rows(); ++row) try {
      if (const auto at = index.locate(row)) {
        cells[row] =
            as_text(at->decode(Array::from_bytes(file.substr(at->offset, at->stored_size))));
      }
    } catch (const parquet::DamagedPage&) {
      cells[row] = "damaged";
    }
  return cells;
}

// The last cell is "damaged" or "unsupported" if the reader stops there.
Cells streamed_cells(ByteReader& file, const ColumnChunk& chunk, int64_t first_row = 0) {
  parquet::CellReader reader(file, chunk, first_row);
  Cells cells;
  try {
    for (int64_t row = first_row; row < chunk.values; ++row) {
      const std::optional<Array> cell = reader.next();
      cells.push_back(cell ? std::optional(std::string(as_text(*cell))) : std::nullopt);
    }
  } catch (const parquet::DamagedPage&) {
    cells.emplace_back("damaged");
  } catch (const parquet::UnsupportedPage&) {
    cells.emplace_back("unsupported");
  }
  return cells;
}

Cells streamed_cells(const ChunkWriter& writer, int64_t first_row = 0) {
  CountingReader reader(writer.file);
  return streamed_cells(reader, writer.chunk, first_row);
}

std::string page_size_problem(const ChunkWriter& writer) try {
  MemoryReader reader(writer.file);
  parquet::PageHeaders(reader, writer.chunk).check_sizes();
  return "";
} catch (const DataError& error) {
  return error.what();
}

TEST(ParquetPages, EveryLayoutGivesItsCells) {
  for_seeds(120, [](Dice& dice) {
    const Codec codec =
        dice.pick({Codec::kUncompressed, Codec::kSnappy, Codec::kSnappy, Codec::kZstd});
    ChunkWriter writer(dice, codec, dice.between(0, 3));
    writer.may_leave_raw = true;
    writer.has_crc = dice.one_in(2);
    writer.statistic = noise_cell(dice, dice.pick({0, 20'000}));
    const bool keeps_blocks = !dice.one_in(4);
    if (!keeps_blocks) writer.snappy.block = dice.pick({50'000, 1 << 30});
    const Cells cells = random_cells(dice, writer.chunk.max_definition_level > 0);
    const int rows = static_cast<int>(cells.size());
    const int in_dictionary = dice.pick({0, rows / 2, rows});
    if (in_dictionary > 0) writer.add_dictionary({cells.begin(), cells.begin() + in_dictionary});
    for (int row = 0, end = 0; row < rows; row = end) {
      end = dice.between(row, row < in_dictionary ? in_dictionary : rows);
      writer.is_v2 = dice.one_in(2);
      writer.add_rows({cells.begin() + row, cells.begin() + end},
                      row < in_dictionary
                          ? Encoding::kRleDictionary
                          : dice.pick({Encoding::kPlain, Encoding::kDeltaLengthByteArray}));
    }

    EXPECT_EQ(page_size_problem(writer), "");
    for (const int first : {0, dice.between(0, rows)}) {
      EXPECT_TRUE(streamed_cells(writer, first) == Cells(cells.begin() + first, cells.end()));
    }
    if (const auto index = index_chunk(writer.file, writer.chunk)) {
      EXPECT_TRUE(indexed_cells(writer.file, *index) == cells);
    } else {
      EXPECT_TRUE(codec == Codec::kZstd || (codec == Codec::kSnappy && !keeps_blocks));
    }
  });
}

// The chunks' places and cells are as pyarrow reads them.
TEST(ParquetPages, FilesOfOtherWritersGiveTheirCells) {
  const auto folder = shared_data("tables/parquet-testing");
  if (folder.empty()) GTEST_SKIP();
  const auto check = [&](const char* name, const ColumnChunk& chunk, const Cells& cells) {
    const Array file = read_file(folder / name);
    MemoryReader reader(as_text(file));
    EXPECT_EQ(streamed_cells(reader, chunk), cells) << name;
    const auto index = index_chunk(as_text(file), chunk);
    EXPECT_EQ(index.has_value(), chunk.codec != Codec::kZstd) << name;
    EXPECT_TRUE(!index || indexed_cells(as_text(file), *index) == cells) << name;
  };
  check("alltypes_plain.snappy.parquet",
        {parquet::first_page_offset(806, 831), 53, 49, 2, Codec::kSnappy, 1}, {"0", "1"});
  check("datapage_v2.snappy.parquet",
        {parquet::first_page_offset(0, 4), 63, 59, 5, parquet::codec_named("SNAPPY"), 1},
        {"abc", "abc", "abc", std::nullopt, "abc"});
  Cells cells;
  for (char byte = 0; byte < 12; ++byte) cells.emplace_back(std::string(1, byte));
  check("binary.parquet", {4, 95, 95, 12, Codec::kUncompressed, 1}, cells);
  cells.clear();
  for (int i = 0; i < 1000; ++i) cells.emplace_back(fmt::format("apple_banana_mango{}", i * i));
  check("delta_length_byte_array.parquet", {4, 2625, 23747, 1000, Codec::kZstd, 1}, cells);
}

TEST(ParquetPages, APhotoTakesAtMostTwiceItsBytes) {
  Dice dice(0);
  const std::string tables = noise_cell(dice, 600);
  Cells photos(80);
  for (auto& photo : photos) {
    photo = tables + noise_cell(dice, dice.pick({1500, 20'000, 50'000, 200'000}));
  }
  ChunkWriter writer(dice, Codec::kSnappy, 0);
  writer.add_rows(photos);
  const CellIndex index = index_written(writer);
  EXPECT_TRUE(indexed_cells(writer.file, index) == photos);
  for (int64_t row = 0; row < index.rows(); ++row) {
    const auto location = index.locate(row);
    EXPECT_TRUE(location && location->stored_size <= 2 * location->size) << row;
  }
  EXPECT_LT(index.memory_bytes(), writer.chunk.stored_size / 200);
}

TEST(ParquetPages, CellsThatRepeatEachOtherKeepTheIndexSmall) {
  Dice dice(0);
  const Cells cells(1000, noise_cell(dice, 2000));
  ChunkWriter writer(dice, Codec::kSnappy, 0);
  writer.add_rows(cells);
  const CellIndex index = index_written(writer);
  EXPECT_TRUE(indexed_cells(writer.file, index) == cells);
  EXPECT_LT(index.memory_bytes(), 60'000);
}

TEST(ParquetPages, UncompressedCellsAndStatisticsAreSteppedOver) {
  Dice dice(0);
  ChunkWriter writer(dice, Codec::kUncompressed, 0);
  writer.statistic = noise_cell(dice, 100'000);
  for (int page = 0; page < 3; ++page) writer.add_rows(Cells(2, writer.statistic));
  CountingReader reader(writer.file);
  CellIndex index;
  ASSERT_TRUE(index.add_chunk(reader, writer.chunk));
  EXPECT_LT(std::exchange(reader.total, 0), 500);
  EXPECT_EQ(streamed_cells(reader, writer.chunk, 5).size(), 1);
  EXPECT_LT(reader.total, 100'500);

  const Array stored = Array::from_bytes(writer.statistic);
  const auto location = index.locate(3);
  EXPECT_TRUE(location && location->decode(stored).data() == stored.data());
}

TEST(ParquetPages, ALargeDictionaryIsReadInPiecesAndOnce) {
  Dice dice(0);
  Cells distinct(18);
  for (auto& cell : distinct) cell = noise_cell(dice, 1'000'000);
  Cells cells = distinct;
  cells.insert(cells.begin() + 9, {cells[8], std::nullopt, cells[2]});
  for (const Codec codec : {Codec::kUncompressed, Codec::kSnappy, Codec::kZstd}) {
    ChunkWriter writer(dice, codec, 1);
    writer.add_dictionary(cells);
    writer.add_rows(cells, Encoding::kRleDictionary);
    CountingReader reader(writer.file);
    EXPECT_TRUE(streamed_cells(reader, writer.chunk) == cells);
    // zstd reaches the third value again only through the two before it.
    EXPECT_LT(reader.total, codec == Codec::kZstd ? 21'400'000 : 19'200'000);
    EXPECT_LT(reader.largest, 1'100'000);
    for (const int first : {10, 19}) {
      EXPECT_TRUE(streamed_cells(writer, first) == Cells(cells.begin() + first, cells.end()));
    }
  }
}

TEST(ParquetPages, ALargePageThatFailsItsChecksumGivesNoCell) {
  Dice dice(0);
  Cells cells(18);
  for (auto& cell : cells) cell = noise_cell(dice, 1'000'000);
  for (const Encoding encoding : {Encoding::kPlain, Encoding::kRleDictionary}) {
    ChunkWriter writer(dice, Codec::kUncompressed, 0);
    writer.has_crc = true;
    if (encoding == Encoding::kRleDictionary) writer.add_dictionary(cells);
    writer.add_rows(cells, encoding);
    EXPECT_TRUE(streamed_cells(writer) == cells);
    writer.file[5'500'000] ^= 1;
    EXPECT_TRUE(streamed_cells(writer) == Cells{"damaged"});
  }
}

TEST(ParquetPages, WhatCannotBeIndexedLeavesTheIndexAsItWas) {
  Dice dice(0);
  ChunkWriter good(dice, Codec::kSnappy, 0);
  good.add_rows({"a", "b"});
  CellIndex index = index_written(good);
  const std::string before = index.serialize();

  ChunkWriter prefixes = good;
  prefixes.add_rows({"c"}, Encoding{7});
  ChunkWriter far_copies = good;
  far_copies.snappy = {.block = 1 << 30, .reach = 1 << 30};
  far_copies.add_rows(Cells(2, noise_cell(dice, 70'000)));
  ChunkWriter gzip = good;
  gzip.chunk.codec = Codec::kGzip;
  for (const ChunkWriter* writer : {&prefixes, &far_copies, &gzip}) {
    MemoryReader reader(writer->file);
    EXPECT_FALSE(index.add_chunk(reader, writer->chunk));
    EXPECT_EQ(index.serialize(), before);
    EXPECT_EQ(streamed_cells(*writer).back(), "unsupported");
  }
  EXPECT_EQ(streamed_cells(prefixes), (Cells{"a", "b", "unsupported"}));

  // A failed read says nothing about the file, so it must not be kept as damage.
  CountingReader failing(prefixes.file);
  failing.fails_from = prefixes.page_offsets[1];
  EXPECT_THROW((void)index.add_chunk(failing, prefixes.chunk), DataError);
  EXPECT_EQ(index.serialize(), before);
}

TEST(ParquetPages, ChunksFollowEachOther) {
  Dice dice(0);
  ChunkWriter writer(dice, Codec::kUncompressed, 1);
  CellIndex index;
  Cells all;
  for (const Codec codec : {Codec::kUncompressed, Codec::kSnappy, Codec::kUncompressed}) {
    const Cells cells = random_cells(dice, true);
    ChunkWriter next(dice, codec, 1);
    next.file = writer.file;
    next.chunk.offset = std::ssize(next.file);
    next.add_dictionary(cells);
    next.add_rows(cells, Encoding::kRleDictionary);
    writer.file = next.file;
    MemoryReader reader(writer.file);
    ASSERT_TRUE(index.add_chunk(reader, next.chunk));
    all.insert(all.end(), cells.begin(), cells.end());
  }
  EXPECT_TRUE(indexed_cells(writer.file, index) == all);
  EXPECT_THROW(index.locate(index.rows()), DataError);
}

ChunkWriter three_pages(Dice& dice, bool has_crc, std::optional<int64_t> middle_claims = {}) {
  ChunkWriter writer(dice, Codec::kUncompressed, 0);
  writer.has_crc = has_crc;
  writer.add_rows({"a", "b"});
  writer.claimed_values = middle_claims;
  writer.add_rows({"c", "d"});
  writer.claimed_values.reset();
  writer.add_rows({"e"});
  return writer;
}

TEST(ParquetPages, DamageCostsOnlyItsPage) {
  Dice dice(0);
  // The places are those of the page's last value, and of that value's length.
  for (const auto& [has_crc, place, cause] :
       {std::tuple(true, 1, "it fails its checksum"),
        std::tuple(false, 5, "it claims 3 more bytes where only 1 are left")}) {
    ChunkWriter writer = three_pages(dice, has_crc);
    writer.file[writer.page_offsets[2] - place] ^= 2;
    const CellIndex index = index_written(writer);
    EXPECT_EQ(indexed_cells(writer.file, index), (Cells{"a", "b", "damaged", "damaged", "e"}));
    EXPECT_EQ(index.damage(), std::vector{fmt::format("the page at offset {} is damaged: {}",
                                                      writer.page_offsets[1], cause)});
    const Cells before = has_crc ? Cells{"a", "b", "damaged"} : Cells{"a", "b", "c", "damaged"};
    EXPECT_EQ(streamed_cells(writer), before);
  }
}

TEST(ParquetPages, ADamagedDictionaryCostsOnlyTheRowsThatUseIt) {
  Dice dice(0);
  ChunkWriter writer(dice, Codec::kSnappy, 0);
  writer.add_dictionary({"a"});
  writer.add_rows({"a", "a"}, Encoding::kRleDictionary);
  writer.add_rows({"b"});
  writer.file[writer.page_offsets[1] - 5] = 9;
  EXPECT_EQ(indexed_cells(writer.file, index_written(writer)), (Cells{"damaged", "damaged", "b"}));
  EXPECT_EQ(streamed_cells(writer, 2), Cells{"b"});
}

TEST(ParquetPages, ACutOffChunkGivesItsWholePages) {
  Dice dice(0);
  ChunkWriter writer = three_pages(dice, false);
  while (std::ssize(writer.file) > writer.page_offsets[2]) {
    writer.file.pop_back();
    const Cells expected{"a", "b", "c", "d", "damaged"};
    EXPECT_EQ(indexed_cells(writer.file, index_written(writer)), expected);
    EXPECT_EQ(streamed_cells(writer), expected);
  }
}

// The cells after such a page would otherwise be paired with other rows' labels.
TEST(ParquetPages, AWrongNumberOfValuesShiftsNoRow) {
  Dice dice(0);
  for (const int claimed : {0, 1, 3, 4}) {
    const ChunkWriter writer = three_pages(dice, true, claimed);
    EXPECT_EQ(indexed_cells(writer.file, index_written(writer)), Cells(5, "damaged"));
    Cells streamed = streamed_cells(writer);
    EXPECT_EQ(streamed.back(), "damaged");
    streamed.pop_back();
    const Cells whole{"a", "b", "c", "d", "e"};
    EXPECT_EQ(streamed, Cells(whole.begin(), whole.begin() + std::ssize(streamed)));
  }
}

TEST(ParquetPages, ClaimedSizesAreChecked) {
  Dice dice(0);
  const auto claiming = [&](Codec codec, int64_t size) {
    ChunkWriter writer(dice, codec, 0);
    writer.claimed_size = size;
    writer.add_rows({noise_cell(dice, 100'000)});
    return writer;
  };
  const ChunkWriter snappy = claiming(Codec::kSnappy, INT32_MAX);
  EXPECT_NE(
      page_size_problem(snappy).find("offset 4 is damaged: it claims to unpack to 2147483647"),
      std::string::npos);
  EXPECT_EQ(index_written(snappy).damage(), std::vector{page_size_problem(snappy)});
  EXPECT_NE(page_size_problem(claiming(Codec::kZstd, INT32_MAX)).find("the footer gives"),
            std::string::npos);
  for (const Codec codec : {Codec::kSnappy, Codec::kZstd}) {
    EXPECT_EQ(streamed_cells(claiming(codec, 100'003)), Cells{"damaged"});
    EXPECT_EQ(streamed_cells(claiming(codec, 100'005)), Cells{"damaged"});
  }

  ChunkWriter dictionary(dice, Codec::kUncompressed, 0);
  dictionary.claimed_values = INT32_MAX;
  dictionary.add_dictionary({"a"});
  dictionary.chunk.values = 1;
  EXPECT_NE(page_size_problem(dictionary).find("2147483647 values in 5 bytes"), std::string::npos);
}

TEST(ParquetPages, BillionsOfRowsInAFewBytesTakeNoWork) {
  Dice dice(0);
  constexpr int64_t kRows = INT32_MAX;
  ChunkWriter writer(dice, Codec::kUncompressed, 1);
  writer.add_dictionary({"a"});
  for (int page = 0; page < 100; ++page) {
    const std::string run = varint(2 * kRows);
    const std::string packed_in_no_bits = '\0' + varint(kRows / 4 + 2);
    writer.add_data_page(kRows, Encoding::kPlain, run + '\0', "");
    writer.add_data_page(kRows, Encoding::kRleDictionary, run + '\1', packed_in_no_bits);
  }
  const CellIndex index = index_written(writer);
  EXPECT_EQ(index.rows(), 200 * kRows);
  EXPECT_FALSE(index.locate(199 * kRows - 1).has_value());
  EXPECT_TRUE(index.locate(199 * kRows).has_value());
  EXPECT_EQ(streamed_cells(writer, 200 * kRows - 2), Cells(2, "a"));

  ChunkWriter lengths(dice, Codec::kUncompressed, 0);
  lengths.add_data_page(kRows, Encoding::kDeltaLengthByteArray, "",
                        varint(1 << 16) + '\1' + varint(kRows) + std::string(70'000, '\0'));
  EXPECT_FALSE(index_chunk(lengths.file, lengths.chunk).has_value());
}

}  // namespace
}  // namespace feedline::test
