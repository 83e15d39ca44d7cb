// Compares the index that the lanes build, and their verdict, with those of a plain serial walk.

#include <algorithm>
#include <optional>

#include "codecs/image/jpeg/index_builder.h"
#include "odd_jpeg.h"
#include "support.h"

namespace feedline::test {
namespace {

using OptionalIndex = std::optional<std::vector<uint8_t>>;

/// Reads a scan a bit at a time, as the standard describes it.
class SerialWalk {
 public:
  SerialWalk(Bytes file, const FlJpegHeader& header)
      : file_(file), header_(header), state_{8 * header.scan, {}} {}

  OptionalIndex index() {
    const FlJpegIndexLayout layout = fl_jpeg_index_layout(&header_);
    std::vector<uint8_t> index(jpeg::index_bytes(header_));
    for (uint32_t mcu = 0, entry = 0; mcu < header_.mcus_across * header_.mcus_down; ++mcu) {
      const uint32_t interval = header_.restart_interval;
      if (interval != 0 && mcu != 0 && mcu % interval == 0) restart(mcu / interval - 1);
      if (mcu % header_.mcus_across % layout.segment_mcus == 0) {
        fl_jpeg_store_entry(index.data(), entry++, &state_);
      }
      for (uint32_t c = 0; c < header_.component_count; ++c) {
        const FlJpegComponent& part = header_.components[c];
        for (int i = 0; i < part.blocks_across * part.blocks_down; ++i) block(c);
      }
      if (!is_clean_) return std::nullopt;
    }
    return index;
  }

 private:
  int byte(size_t at) const { return at < file_.size() ? file_[at] : -1; }

  uint32_t bits(uint32_t count) {
    uint32_t value = 0;
    for (; count > 0 && is_clean_; --count) {
      const int here = byte(state_.position / 8);
      if (here < 0 || (here == 0xFF && byte(state_.position / 8 + 1) != 0)) is_clean_ = false;
      value = 2 * value + (here >> (7 - state_.position % 8) & 1);
      if (++state_.position % 8 == 0 && here == 0xFF) state_.position += 8;
    }
    return value;
  }

  uint32_t symbol(uint32_t table) {
    for (uint32_t length = 0, code = 0, before = 0; length < 16; ++length) {
      code = 2 * code + bits(1);
      const uint32_t count = file_[table + length];
      if (code < count) return file_[table + 16 + before + code];
      code -= count;
      before += count;
    }
    is_clean_ = false;
    return 0;
  }

  void block(uint32_t c) {
    const uint32_t size = symbol(header_.components[c].dc_table);
    state_.predictors[c] =
        static_cast<int16_t>(state_.predictors[c] + fl_jpeg_extend(bits(size), size));
    for (uint32_t k = 1; k < 64 && is_clean_; ++k) {
      const uint32_t next = symbol(header_.components[c].ac_table);
      if (next % 16 == 0 && next != 0xF0) return;
      bits(next % 16);
      k += next / 16;
      if (k > 63) is_clean_ = false;
    }
  }

  void restart(uint32_t number) {
    bits(-state_.position % 8);
    const size_t at = state_.position / 8;
    if (byte(at) != 0xFF || std::cmp_not_equal(byte(at + 1), 0xD0 + number % 8)) is_clean_ = false;
    state_ = {state_.position + 16, {}};
  }

  Bytes file_;
  FlJpegHeader header_;
  FlJpegEntry state_;
  bool is_clean_ = true;
};

// Returns whether the file is clean.
bool expect_same_index(Bytes file) {
  FlJpegHeader header;
  EXPECT_TRUE(fl_jpeg_read_header(file.data(), file.size(), &header));
  std::vector<uint8_t> index(jpeg::index_bytes(header));
  const bool is_clean = jpeg::build_index(file, header, index);
  EXPECT_TRUE((is_clean ? OptionalIndex(index) : std::nullopt) == SerialWalk(file, header).index());
  return is_clean;
}

Array any_sequential_jpeg(Dice& dice, int largest) {
  const Size size{dice.between(1, largest), dice.between(1, largest)};
  if (dice.one_in(3)) return odd_jpeg(dice, size, false);
  jpeg::EncodeOptions options = random_jpeg_options(dice);
  options.progressive = false;
  options.subsample_x = dice.between(1, 2);
  if (dice.one_in(4)) options.restart_interval = dice.between(1, 2000);
  return jpeg::encode(random_image(dice, size, dice.pick({1, 3, 3})), options);
}

TEST(Jpeg, TheLanesBuildTheIndexOfASerialWalk) {
  for_seeds_and_targets(60, [](Dice& dice) {
    EXPECT_TRUE(expect_same_index(any_sequential_jpeg(dice, dice.pick({60, 250, 700})).bytes()));
  });
}

// Its scan repeats a few bits, so a lane that starts out of step stays so.
TEST(Jpeg, AFlatImageIsIndexedThoughItsLanesNeverMeet) {
  for_seeds_and_targets(6, [](Dice& dice) {
    const Array image = make_image({dice.between(900, 1500), 1500}, 3);
    std::fill_n(image.data<uint8_t>(), image.size(), dice.between(0, 255));
    const int subsampling = dice.between(1, 2);
    EXPECT_TRUE(expect_same_index(
        jpeg::encode(image, {.subsample_x = subsampling, .subsample_y = subsampling}).bytes()));
  });
}

TEST(Jpeg, TheLanesJudgeDamageAsASerialWalkDoes) {
  std::array<int, 2> verdicts{};
  for_seeds_and_targets(60, [&](Dice& dice) {
    const Array whole = any_sequential_jpeg(dice, dice.pick({60, 250}));
    FlJpegHeader header;
    ASSERT_TRUE(fl_jpeg_read_header(whole.data<uint8_t>(), whole.size(), &header));
    for (int trial = 0; trial < 6; ++trial) {
      std::vector<uint8_t> file(whole.bytes().begin(), whole.bytes().end());
      const int at = dice.between(static_cast<int>(header.scan), static_cast<int>(file.size()) - 1);
      if (trial == 0) file.resize(at);
      if (trial == 1) file.erase(file.begin() + at);
      if (trial == 2) file.insert(file.end() - 2, dice.between(1, 9000), dice.between(0, 254));
      if (trial > 2) file[at] ^= 1 << dice.between(0, 7);
      ++verdicts[expect_same_index(file) ? 1 : 0];
    }
  });
  EXPECT_GT(std::ranges::min(verdicts), 60);
}

}  // namespace
}  // namespace feedline::test
