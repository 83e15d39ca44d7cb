#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/entropy_data.h"
#include "codecs/image/jpeg/portable/entropy.h"

namespace feedline::jpeg {

/// A lookup table's entry: everything that one code and the value after it do to the decoder, so
/// that decoding needs no branch. It is one word, since a CPU runs out of loads before it runs out
/// of shifts.
class Action {
 public:
  /// Makes an empty action, which marks a code that the table cannot resolve.
  Action() = default;
  /// The coefficient is `bits` bits, read as a number, plus `bias`. That cancels the code, and
  /// applies the sign, which a table knows because it is the value's first bit.
  Action(uint32_t bits, uint16_t bias, bool ends_block, uint32_t advance)
      : word_(bits | uint64_t{bias} << 16 | uint64_t{ends_block ? 63U : 0} << 8 |
              uint64_t{advance} << 32) {}

  bool is_empty() const { return word_ == 0; }
  /// Returns the length of the code and the value together.
  uint32_t bits() const { return word_ & 63; }
  /// Returns the coefficient, in the low 16 bits. `ahead` holds the next bits of the stream.
  uint32_t value(uint64_t ahead) const {
    return (ahead >> (-word_ & 63)) + (static_cast<uint32_t>(word_) >> 16);
  }
  /// Advances a position in the stream of coefficients, which has 64 to a block.
  size_t next(size_t place) const { return (place | (word_ >> 8 & 255)) + (word_ >> 32); }

 private:
  uint64_t word_ = 0;
};

/// A file's Huffman tables, for a CPU: large, and with one lookup for a whole coefficient.
class HuffmanTables {
 public:
  static constexpr int kLookupBits = 11;
  static constexpr uint32_t kTableSize = 1 << kLookupBits;
  /// No action in a table takes more bits.
  static constexpr int kMaxLookupBits = 18;

  /// Builds the tables for a file. It reuses those that equal the last file's, as they often do.
  void load(Bytes file, const FlJpegHeader& header);

  /// These return where a component's tables start in `actions`.
  uint32_t dc(uint32_t component) const { return starts_[component][0]; }
  uint32_t ac(uint32_t component) const { return starts_[component][1]; }
  const Action* actions() const { return actions_.data(); }

  /// Decodes a code that is too long for the table at `start`. The result is empty if there is no
  /// such code.
  Action resolve(uint32_t start, uint64_t ahead) const;
  /// Decodes any code with the table at `start`.
  Action find(uint32_t start, uint64_t ahead) const {
    const Action action = actions_[start + (ahead >> (64 - kLookupBits))];
    return action.is_empty() ? resolve(start, ahead) : action;
  }

 private:
  static constexpr size_t kSlots = 2 * FL_JPEG_MAX_COMPONENTS;  // DC and AC alternate.

  void build(size_t slot, const uint8_t* table);

  std::array<Action, kSlots * kTableSize> actions_;
  std::array<FlJpegHuffman, kSlots> codes_{};
  std::array<std::vector<uint8_t>, kSlots> sources_;
  std::array<std::array<uint32_t, 2>, FL_JPEG_MAX_COMPONENTS> starts_{};
};

}  // namespace feedline::jpeg
