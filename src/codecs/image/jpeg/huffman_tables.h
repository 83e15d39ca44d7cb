#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <vector>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/entropy_data.h"
#include "codecs/image/jpeg/portable/entropy.h"

namespace feedline::jpeg {

/// A decoder's place in a stream, in one word, so that one addition advances it.
struct StreamPlace {
  static constexpr int kShift = 19;
  static constexpr uint32_t kWithinBlock = 63 << kShift;

  uint32_t word = 0;

  static StreamPlace at(uint32_t bit, uint32_t coefficient) {
    return {coefficient << kShift | bit};
  }
  uint32_t bit() const { return word % (1 << kShift); }
  /// Returns 64 times the number of blocks decoded, plus the number of the next coefficient.
  size_t coefficient() const { return word >> kShift; }
};

/// A lookup table's entry: everything that one code and the value after it do to the decoder, so
/// that decoding needs no branch. It is one word, since a CPU runs out of loads before it runs out
/// of shifts.
class Action {
 public:
  static constexpr int kBiasShift = 32;

  /// Makes an empty action, which marks a code that the table cannot resolve.
  Action() = default;
  /// The coefficient is `bits` bits, read as a number, plus `bias`. That cancels the code, and
  /// applies the sign, which a table knows because it is the value's first bit.
  Action(uint32_t bits, uint16_t bias, bool ends_block, uint32_t advance)
      : word_(StreamPlace::at(bits, ends_block ? 63 : advance).word |
              uint64_t{bias | (ends_block ? StreamPlace::kWithinBlock : 0)} << kBiasShift |
              uint64_t{64 - bits} << 58) {}

  bool is_empty() const { return word_ == 0; }
  /// Returns the length of the code and the value together.
  uint32_t bits() const { return word_ % 64; }
  /// Returns the coefficient, in the low 16 bits. `ahead` holds the next bits of the stream.
  uint32_t value(uint64_t ahead) const { return (ahead >> std::rotr(word_, 58) % 64) + high(); }
  StreamPlace next(StreamPlace place) const {
    return {(place.word + static_cast<uint32_t>(word_)) & ~(high() & StreamPlace::kWithinBlock)};
  }

  /// Returns what to add to an action's word, so that it first passes another symbol. Its bias
  /// must be mended too.
  static uint64_t passing(uint32_t bits, uint32_t advance) {
    return StreamPlace::at(bits, advance).word - (uint64_t{bits} << 58);
  }

 private:
  uint32_t high() const { return std::rotr(word_, kBiasShift); }

  uint64_t word_ = 0;
};

/// A file's Huffman tables, for a CPU: large, and with one lookup for at least a whole coefficient.
class HuffmanTables {
 public:
  static constexpr int kLookupBits = 11;
  static constexpr uint32_t kTableSize = 1 << kLookupBits;
  /// No action in a table takes more bits.
  static constexpr int kMaxLookupBits = 19;
  /// How many coefficients a prefix covers.
  static constexpr int kPrefixLength = 4;

  /// An action may pass several symbols, and gives the value of only the last. The coefficients
  /// before that are its prefix. Their values lie within the lookup's bits, so the table has them.
  struct Table {
    std::array<Action, kTableSize> actions;
    /// Each has a signed byte for each coefficient, with the first in the low bits.
    std::array<uint32_t, kTableSize> prefixes{};
  };

  /// Builds the tables for a file. It reuses those that equal the last file's, as they often do.
  void load(Bytes file, const FlJpegHeader& header);

  /// These return a component's table of single symbols.
  const Table& dc(uint32_t component) const { return tables_[slots_[component][0]]; }
  const Table& ac(uint32_t component) const { return tables_[slots_[component][1]]; }
  /// Returns the AC table with which about `bytes` bytes of the scan are decoded soonest: one with
  /// prefixes, if building it pays. It is right only while more than kPrefixLength coefficients of
  /// the block are left.
  const Table& fastest_ac(uint32_t component, size_t bytes);

  /// Decodes one symbol that `table` lacks. The result is empty if the code is invalid.
  Action resolve(const Table& table, uint64_t ahead) const {
    const size_t number = &table - tables_.data();
    const size_t slot = number < kSlots ? number : 2 * (number - kSlots) + 1;
    const uint64_t from_end = ~ahead >> (64 - kLongLookupBits);
    return from_end < kLongTableSize ? long_actions_[slot][from_end] : search(slot, ahead);
  }
  /// Decodes any code with a table of single symbols.
  Action find(const Table& table, uint64_t ahead) const {
    const Action action = table.actions[ahead >> (64 - kLookupBits)];
    return action.is_empty() ? resolve(table, ahead) : action;
  }

 private:
  static constexpr size_t kSlots = 2 * FL_JPEG_MAX_COMPONENTS;  // DC and AC alternate.

  /// The longest code, and the sign after it.
  static constexpr int kLongLookupBits = 17;
  static constexpr uint32_t kLongTableSize = 512;

  /// What has happened to a slot since its table was built.
  struct History {
    bool is_reused = false;
    bool has_prefixed = false;
  };

  void build(size_t slot, const uint8_t* table);
  Action search(size_t slot, uint64_t ahead) const;

  /// The slots' tables, and then those with prefixes.
  std::array<Table, kSlots + kSlots / 2> tables_;
  std::array<History, kSlots> histories_{};
  /// Long codes are the highest ones, so these tables have only the end of the range, backwards.
  std::array<std::array<Action, kLongTableSize>, kSlots> long_actions_;
  std::array<FlJpegHuffman, kSlots> codes_{};
  std::array<std::vector<uint8_t>, kSlots> sources_;
  std::array<std::array<uint32_t, 2>, FL_JPEG_MAX_COMPONENTS> slots_{};
};

}  // namespace feedline::jpeg
