#pragma once

#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <protozero/varint.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/binary.h"
#include "sources/parquet/column_chunk.h"
#include "sources/parquet/page_header.h"
#include "support.h"

// Writes column chunks, including such as are valid but that no common writer makes.

namespace feedline::test {

inline std::string varint(uint64_t number) {
  std::string bytes;
  protozero::write_varint(std::back_inserter(bytes), number);
  return bytes;
}

inline std::string little_endian(uint64_t number, size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}

/// A Snappy compressor that picks among the forms of each tag at random.
struct SnappyWriter {
  size_t block = 1 << 16;  ///< No element crosses a multiple of this.
  size_t reach = 0xffff;   ///< The greatest distance of a copy.

  std::string compress(std::string_view bytes, Dice& dice) const {
    std::string out = varint(bytes.size());
    for (size_t at = 0; at < bytes.size(); at += block)
      add_block(bytes.substr(at, block), dice, out);
    return out;
  }

 private:
  void add_block(std::string_view bytes, Dice& dice, std::string& out) const {
    std::vector<uint32_t> seen(1 << 16);
    size_t done = 0;
    const auto add_literal = [&](size_t end) {
      if (end == done) return;
      const size_t stated = end - done - 1;
      const size_t extra = dice.one_in(8) ? 4 : stated < 60 ? 0 : (std::bit_width(stated) + 7) / 8;
      out += static_cast<char>((extra == 0 ? stated : 59 + extra) << 2);
      out.append(little_endian(stated, extra)).append(bytes.substr(done, end - done));
    };
    for (size_t at = 0; at + 4 <= bytes.size();) {
      const uint32_t key = load_little_endian<uint32_t>(&bytes[at]) * 0x9e3779b1U >> 16;
      const size_t distance = at - std::exchange(seen[key], at);
      size_t length = 0;
      while (distance > 0 && distance <= reach && length < 64 && at + length < bytes.size() &&
             bytes[at + length] == bytes[at + length - distance]) {
        ++length;
      }
      if (length < 4) {
        ++at;
        continue;
      }
      add_literal(at);
      if (length < 12 && distance < 2048 && dice.one_in(2)) {
        out += static_cast<char>(distance >> 8 << 5 | (length - 4) << 2 | 1);
        out += static_cast<char>(distance);
      } else {
        const bool is_wide = distance > 0xffff || dice.one_in(8);
        out += static_cast<char>((length - 1) << 2 | (is_wide ? 3 : 2));
        out += little_endian(distance, is_wide ? 4 : 2);
      }
      done = at += length;
    }
    add_literal(bytes.size());
  }
};

using Cells = std::vector<std::optional<std::string>>;

/// Appends pages to a file, with whichever settings it has at the time.
class ChunkWriter {
 public:
  ChunkWriter(Dice& dice, parquet::Codec codec, int max_level)
      : chunk{.offset = std::ssize(file), .codec = codec, .max_definition_level = max_level},
        dice_(dice) {}

  /// Adds a dictionary page with the distinct values of `rows`.
  void add_dictionary(const Cells& rows) {
    std::string content;
    for (const auto& row : rows) {
      if (row && indices_.emplace(*row, indices_.size()).second) content += plain(*row);
    }
    add_page(parquet::PageType::kDictionary, std::ssize(indices_), parquet::Encoding::kPlain, "",
             content);
  }

  void add_rows(const Cells& rows, parquet::Encoding encoding = parquet::Encoding::kPlain) {
    const int max_level = chunk.max_definition_level;
    std::vector<uint32_t> levels;
    std::vector<uint32_t> numbers;
    std::string content;
    for (const auto& row : rows) {
      levels.push_back(row ? max_level : dice_.between(0, max_level - 1));
      if (!row) continue;
      if (encoding == parquet::Encoding::kRleDictionary) {
        numbers.push_back(indices_.at(*row));
      } else {
        numbers.push_back(row->size());
        content += encoding == parquet::Encoding::kPlain ? plain(*row) : *row;
      }
    }
    if (encoding == parquet::Encoding::kRleDictionary) {
      const int width =
          dice_.one_in(8) ? 32 : std::bit_width(std::max<size_t>(indices_.size(), 1) - 1);
      content = static_cast<char>(width) + hybrid(numbers, width);
    } else if (encoding == parquet::Encoding::kDeltaLengthByteArray) {
      content = deltas(numbers) + content;
    }
    add_data_page(
        std::ssize(rows), encoding,
        max_level > 0 ? hybrid(levels, std::bit_width(static_cast<unsigned>(max_level))) : "",
        content);
  }

  void add_data_page(int64_t values, parquet::Encoding encoding, const std::string& levels,
                     const std::string& content) {
    chunk.values += values;
    if (is_v2) return add_page(parquet::PageType::kDataV2, values, encoding, levels, content);
    const std::string start = chunk.max_definition_level == 0 ? "" : plain(levels);
    add_page(parquet::PageType::kData, values, encoding, "", start + content);
  }

  std::string file = "PAR1";
  parquet::ColumnChunk chunk;
  std::vector<int64_t> page_offsets;

  bool is_v2 = false;
  bool may_leave_raw = false;  ///< Lets a version 2 page stay uncompressed.
  bool has_crc = false;
  std::string statistic;  ///< Goes into each header.
  SnappyWriter snappy;
  /// Replace what the header would say.
  std::optional<int64_t> claimed_size, claimed_values;

 private:
  static std::string plain(const std::string& value) {
    return little_endian(value.size(), 4) + value;
  }

  static std::string zigzag(int64_t number) { return varint(protozero::encode_zigzag64(number)); }

  // Packs `count` numbers from `first` on, with zeros for those past the end.
  static std::string packed(const std::vector<uint32_t>& numbers, size_t first, size_t count,
                            size_t width) {
    std::string bytes(count * width / 8, '\0');
    for (size_t bit = 0; bit < std::min(count, numbers.size() - first) * width; ++bit) {
      bytes[bit / 8] |=
          static_cast<char>((numbers[first + bit / width] >> bit % width & 1) << bit % 8);
    }
    return bytes;
  }

  std::string hybrid(const std::vector<uint32_t>& numbers, int width) {
    std::string bytes;
    for (size_t at = 0, count = 0; at < numbers.size(); at += count) {
      if (dice_.one_in(2)) {
        count = 8 * dice_.between(1, 3);
        bytes += varint(count / 4 + 1) + packed(numbers, at, count, width);
      } else {
        for (count = 1; at + count < numbers.size() && numbers[at + count] == numbers[at];) ++count;
        bytes += varint(2 * count) + little_endian(numbers[at], (width + 7) / 8);
      }
    }
    return bytes;
  }

  // Writes blocks of 128 values, each of which is one miniblock.
  static std::string deltas(const std::vector<uint32_t>& numbers) {
    std::string bytes =
        varint(128) + varint(1) + varint(numbers.size()) + zigzag(numbers.empty() ? 0 : numbers[0]);
    for (size_t first = 1; first < numbers.size(); first += 128) {
      std::vector<uint32_t> steps;
      int32_t least = INT32_MAX;
      for (size_t i = first; i < std::min(first + 128, numbers.size()); ++i) {
        steps.push_back(numbers[i] - numbers[i - 1]);
        least = std::min(least, static_cast<int32_t>(steps.back()));
      }
      for (uint32_t& step : steps) step -= least;
      const int width = std::bit_width(std::ranges::max(steps));
      bytes += zigzag(least) + static_cast<char>(width) + packed(steps, 0, 128, width);
    }
    return bytes;
  }

  std::string compressed(const std::string& content) {
    if (chunk.codec == parquet::Codec::kSnappy) return snappy.compress(content, dice_);
    if (chunk.codec != parquet::Codec::kZstd) return content;
    std::string out(ZSTD_compressBound(content.size()), '\0');
    out.resize(ZSTD_compress(out.data(), out.size(), content.data(), content.size(), 1));
    return out;
  }

  void add_page(parquet::PageType type, int64_t values, parquet::Encoding encoding,
                const std::string& levels, const std::string& content) {
    const bool is_raw = type == parquet::PageType::kDataV2 && may_leave_raw && dice_.one_in(3);
    const std::string body = levels + (is_raw ? content : compressed(content));
    const int64_t size = std::ssize(levels) + std::ssize(content);
    // Each field has the long form, which gives its number in full.
    const auto field = [](int id, char kind) { return kind + zigzag(id); };
    const auto number = [&](int id, auto value) {
      return field(id, 5) + zigzag(static_cast<int32_t>(value));
    };
    page_offsets.push_back(std::ssize(file));
    file += number(1, type) + number(2, claimed_size.value_or(size)) + number(3, body.size());
    if (has_crc)
      file += number(4, crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
    file += field(5 + static_cast<int>(type), 12) + number(1, claimed_values.value_or(values));
    if (type == parquet::PageType::kDataV2) {
      file +=
          number(4, encoding) + number(5, levels.size()) + number(6, 0) + field(7, is_raw ? 2 : 1);
    } else {
      file += number(2, encoding);
    }
    if (type == parquet::PageType::kData) file += number(3, parquet::Encoding::kRle);
    file += field(type == parquet::PageType::kData ? 5 : 8, 12) + field(5, 8) +
            varint(statistic.size()) + statistic + std::string(3, '\0') + body;
    chunk.stored_size = std::ssize(file) - chunk.offset;
    chunk.uncompressed_size += size;
  }

  Dice& dice_;
  std::unordered_map<std::string, uint32_t> indices_;
};

}  // namespace feedline::test
