#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "codecs/image.h"
#include "codecs/jpeg/portable/entropy.h"

namespace feedline::jpeg {

/// All that one code and the value after it do to the decoder, so that it needs no branch.
struct alignas(8) Action {
  uint8_t bits = 0;  ///< Of code and value together. 0 in a table: ask `HuffmanTables::resolve`.
  uint8_t drop = 0;  ///< 64 - bits.
  /// The coefficient is those bits, read as a number, plus this. It cancels the code, and applies
  /// the sign, which the table knows because it is the value's first bit.
  uint16_t bias = 0;
  /// The place in the stream of coefficients becomes (place | skip) + advance.
  uint16_t skip = 0;  ///< 63 at the end of a block.
  uint16_t advance = 0;

  uint16_t value(uint64_t ahead) const { return static_cast<uint16_t>((ahead >> drop) + bias); }
};

/// A file's Huffman tables, for a CPU: large, and with one lookup for a whole coefficient.
class HuffmanTables {
 public:
  static constexpr int kLookupBits = 11;
  static constexpr uint32_t kTableSize = 1 << kLookupBits;
  /// No action in a table takes more bits.
  static constexpr int kMaxLookupBits = 18;

  /// Keeps the tables that are the same as the last file's, as they often are.
  void load(Bytes file, const FlJpegHeader& header);

  /// Where a component's tables start in `actions`.
  uint32_t dc(uint32_t component) const { return starts_[component][0]; }
  uint32_t ac(uint32_t component) const { return starts_[component][1]; }
  const Action* actions() const { return actions_.data(); }

  /// For what is too long for the table at `start`. Its `bits` are 0 if there is no such code.
  Action resolve(uint32_t start, uint64_t ahead) const;

 private:
  static constexpr size_t kSlots = 2 * FL_JPEG_MAX_COMPONENTS;  // DC and AC by turns.

  void build(size_t slot, const uint8_t* table);

  std::array<Action, kSlots * kTableSize> actions_;
  std::array<FlJpegHuffman, kSlots> codes_{};
  std::array<std::vector<uint8_t>, kSlots> sources_;
  std::array<std::array<uint32_t, 2>, FL_JPEG_MAX_COMPONENTS> starts_{};
};

/// The next 8 bytes, with the first on top.
inline uint64_t load_ahead(const uint8_t* at) {
  uint64_t bytes = 0;
  __builtin_memcpy(&bytes, at, sizeof bytes);
  return __builtin_bswap64(bytes);
}

}  // namespace feedline::jpeg
