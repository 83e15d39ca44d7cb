#include "odd_jpeg.h"

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace feedline::test {
namespace {

class Writer {
 public:
  void segment(int marker, const std::vector<int>& content) {
    const auto length = static_cast<int>(content.size()) + 2;
    raw({0xFF, marker, length >> 8, length});
    raw(content);
  }

  void raw(const std::vector<int>& values) {
    align();
    for (const int value : values) bytes_ += static_cast<char>(value);
  }

  void bits(int value, int count) {
    while (count-- > 0) {
      pending_ = pending_ << 1 | (value >> count & 1);
      if (pending_ < 256) continue;
      bytes_ += static_cast<char>(pending_);
      if (std::exchange(pending_, 1) == 0x1FF) bytes_ += '\0';
    }
  }

  Array file() const { return Array::from_bytes(bytes_); }

 private:
  void align() {
    while (pending_ != 1) bits(1, 1);
  }

  std::string bytes_;
  int pending_ = 1;  // The bits after a leading 1.
};

class Table {
 public:
  /// The first of `symbols` gets a short code, and the last the longest.
  Table(Dice& dice, std::vector<int> symbols, int id, Writer& out) {
    for (int i = 1; i + 1 < std::ssize(symbols); ++i) {
      std::swap(symbols[i], symbols[dice.between(1, i)]);
    }
    std::vector<int> content(17);
    content[0] = id;
    int code = 0;
    int length = 1;
    int left = static_cast<int>(symbols.size());
    for (const int symbol : symbols) {
      // Room must be left for the other symbols, and for the code of all ones.
      const auto fits = [&] { return (code + 1) << (16 - length) <= 0xFFFF - left; };
      for (; length < 16 && (!fits() || left == 1 || (code > 0 && dice.one_in(9))); ++length) {
        code *= 2;
      }
      codes_[symbol] = {code++, length};
      ++content[length];
      content.push_back(symbol);
      --left;
    }
    out.segment(0xC4, content);
  }

  void write(int run, int value, Writer& out) const {
    const int size = std::bit_width(static_cast<unsigned>(std::abs(value)));
    const auto [code, length] = codes_[run << 4 | size];
    out.bits(code, length);
    out.bits(value < 0 ? value - 1 : value, size);
  }

 private:
  std::array<std::pair<int, int>, 256> codes_{};
};

void write_block(Dice& dice, const Table& ac, int filled, Writer& out) {
  int run = 0;
  for (int k = 1; k < 64; ++k, ++run) {
    if (filled == 0 || !dice.one_in(filled)) continue;
    for (; run > 15; run -= 16) ac.write(15, 0, out);
    ac.write(run, filled == 1 ? 63 : dice.between(1, 63) * dice.pick({-1, 1}), out);
    run = -1;
  }
  if (run > 0) ac.write(0, 0, out);
}

}  // namespace

Array odd_jpeg(Dice& dice, Size size, bool dense) {
  const int count = dense ? 1 : dice.pick({1, 3, 3, 3});
  const Size luma{dice.between(1, 2), dice.between(1, 2)};
  Size chroma{dice.between(1, luma.height), dice.between(1, luma.width)};
  if (chroma.area() == 4) chroma.width = 1;  // An MCU has at most 10 blocks.
  const int restart_interval = dense ? 0 : dice.pick({0, 0, 1, 2, 3, 7});

  Writer out;
  out.raw({0xFF, 0xD8});
  std::vector<int> quantization(65, 1);
  quantization[0] = 0;
  out.segment(0xDB, quantization);
  out.segment(0xDD, {0, restart_interval});
  std::vector<int> frame{8, size.height >> 8, size.height, size.width >> 8, size.width, count};
  std::vector<int> scan{count};
  std::vector<int> ac_symbols{0x00, 0xF0};
  for (int i = 16 * 6 - 1; i >= 0; --i) ac_symbols.push_back(i / 6 << 4 | (6 - i % 6));
  std::vector<Table> tables;
  for (int c = 0; c < count; ++c) {
    const Size blocks = c == 0 ? luma : chroma;
    frame.insert(frame.end(), {c + 1, blocks.width << 4 | blocks.height, 0});
    scan.insert(scan.end(), {c + 1, c * 0x11});
    tables.emplace_back(dice, std::vector{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}, c, out);
    tables.emplace_back(dice, ac_symbols, 0x10 + c, out);
  }
  scan.insert(scan.end(), {0, 63, 0});
  out.segment(0xC1, frame);
  out.segment(0xDA, scan);

  const Size mcu = count == 1 ? Size{1, 1} : luma;
  const int across = divide_up(size.width, 8 * mcu.width);
  std::array<int, 3> predictors{};
  for (int number = 0; number < across * divide_up(size.height, 8 * mcu.height); ++number) {
    if (restart_interval != 0 && number != 0 && number % restart_interval == 0) {
      out.raw({0xFF, 0xD0 + (number / restart_interval - 1) % 8});
      predictors = {};
    }
    for (int c = 0; c < count; ++c) {
      for (int64_t left = (c == 0 ? mcu : chroma).area(); left > 0; --left) {
        const int dc = dense ? 0 : dice.between(-600, 600);
        tables[2 * c].write(0, dc - std::exchange(predictors[c], dc), out);
        const int filled = dense ? static_cast<int>(number < across) : dice.pick({0, 2, 5, 30});
        write_block(dice, tables[2 * c + 1], filled, out);
      }
    }
  }
  out.raw({0xFF, 0xD9});
  return out.file();
}

}  // namespace feedline::test
