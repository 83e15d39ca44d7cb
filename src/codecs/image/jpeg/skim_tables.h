#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "codecs/image/image.h"
#include "codecs/image/jpeg/portable/header.h"

// To skim a scan is to find where each block ends, without computing its coefficients. One lookup
// then passes over several symbols.

namespace feedline::jpeg {

/// A skim's whole state is one word, which a table's entry advances by addition. From the top, it
/// holds the block's number in its MCU (4 bits), the next coefficient's number (8 bits) and the
/// position in bits (20 bits).
namespace skim_state {

inline constexpr int kPositionBits = 20;
inline constexpr uint32_t kPosition = (1U << kPositionBits) - 1;
inline constexpr uint32_t kOneCoefficient = 1U << kPositionBits;
inline constexpr uint32_t kOneBlock = 256 * kOneCoefficient;
/// An end-of-block symbol adds this to the coefficient's number.
inline constexpr uint32_t kEndOfBlock = 128;
/// One of these bits is set if the last step ended a block.
inline constexpr uint32_t kBlockHasEnded = 192 * kOneCoefficient;

inline uint32_t position(uint32_t state) { return state & kPosition; }
inline uint32_t coefficient(uint32_t state) { return state >> kPositionBits & 255; }
inline uint32_t block(uint32_t state) { return state / kOneBlock; }
/// Returns whether the last step ran past the 64th coefficient, or met an invalid code.
inline bool is_error(uint32_t state) { return coefficient(state) - 65 < kEndOfBlock - 65; }

}  // namespace skim_state

/// The state machine that skims one file.
class SkimTables {
 public:
  static constexpr int kLookupBits = 11;
  /// No entry takes more bits. An entry is 0 if its first symbol does, or has too long a code.
  static constexpr uint32_t kMaxEntryBits = 15;

  /// Builds the tables for a file. It reuses those that equal the last file's.
  void load(Bytes file, const FlJpegHeader& header);

  /// Returns the table for the step after `state`.
  const uint32_t* table(uint32_t state) const {
    return tables_[state >> skim_state::kPositionBits];
  }
  /// Returns `state`, moved to the start of the next block if its block has ended.
  uint32_t carried(uint32_t state) const {
    return state + carries_[state >> skim_state::kPositionBits];
  }
  /// Returns the component of a block of the MCU.
  uint32_t component(uint32_t block) const { return components_[block]; }

 private:
  static constexpr size_t kStates = 256 * FL_JPEG_MAX_MCU_BLOCKS;
  using Table = std::array<uint32_t, 1 << kLookupBits>;

  /// The tables for the components that have one DC and one AC Huffman table.
  struct Set {
    void build(Bytes dc_source, Bytes ac_source);

    Table dc;      ///< The DC symbol, and the AC symbols after it.
    Table ac;      ///< As many symbols as start within the lookup.
    Table one_ac;  ///< One symbol, for the last coefficients, since a block may end after any.
    std::vector<uint8_t> sources;
  };

  void link_states(const std::vector<const Set*>& cycle);

  std::array<const uint32_t*, kStates> tables_{};
  std::array<uint32_t, kStates> carries_{};
  alignas(64) std::array<Set, FL_JPEG_MAX_COMPONENTS> sets_{};
  std::array<uint8_t, FL_JPEG_MAX_MCU_BLOCKS> components_{};
  /// The set for each block number in a state.
  std::vector<const Set*> cycle_;
};

}  // namespace feedline::jpeg
