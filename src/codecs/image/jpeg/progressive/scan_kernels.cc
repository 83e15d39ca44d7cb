// The decoding here is scalar. It is built for each target all the same, since AVX2 brings
// instructions that shift and count bits.

#include "codecs/image/jpeg/progressive/scan_kernels.h"

#include <bit>
#include <cstring>

#include "codecs/image/jpeg/set_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "codecs/image/jpeg/progressive/scan_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace feedline::jpeg::HWY_NAMESPACE {
namespace {

class BitReader {
 public:
  /// The most that one `skip` may take.
  static constexpr uint32_t kMaxSkip = 57 - ScanTable::kLookupBits;

  HWY_INLINE BitReader(const EntropyData& data, uint32_t position)
      : data_(data.data()), position_(position), ahead_(bits_at(data_, position)), next_(ahead_) {}

  HWY_INLINE uint64_t position() const { return position_; }
  HWY_INLINE uint64_t ahead() const { return ahead_; }

  /// Returns the next symbol without consuming it. It is empty if the code is invalid.
  HWY_INLINE ScanSymbol peek(const ScanTable& table) const {
    const ScanSymbol symbol = table[next_ >> (64 - ScanTable::kLookupBits)];
    if (symbol.is_empty()) [[unlikely]]
      return table.resolve(ahead_);
    return symbol;
  }

  HWY_INLINE void skip(uint64_t bits) {
    // Enough bits are left for the next lookup, so it need not wait for the load.
    next_ = ahead_ << bits;
    position_ += bits;
    ahead_ = bits_at(data_, position_);
  }

  /// Consumes up to 64 bits, and appends them to `out`.
  HWY_INLINE void take(uint32_t bits, uint64_t& out) {
    if (bits > 32) [[unlikely]] {
      out = out << 32 | ahead_ >> 32;
      skip(32);
      bits -= 32;
    }
    out = out << bits | ahead_ >> 1 >> (63 - bits);
    skip(bits);
  }

 private:
  const uint8_t* data_;
  uint64_t position_;
  uint64_t ahead_;
  uint64_t next_;
};

/// The numbers of a word's set bits, from the lowest.
class BitList {
 public:
  HWY_INLINE explicit BitList(uint64_t word) {
    size_t count = 0;
#pragma GCC unroll 8
    for (uint64_t byte = 0; byte < 8; ++byte) {
      const uint8_t bits = word >> 8 * byte;
      const uint64_t places =
          std::bit_cast<uint64_t>(kSetBits.places[bits]) + byte * 0x0808080808080808;
      std::memcpy(&places_[count], &places, sizeof places);
      count += kSetBits.counts[bits];
    }
  }

  HWY_INLINE size_t operator[](size_t rank) const { return places_[rank]; }

 private:
  std::array<uint8_t, 64> places_;
};

HWY_INLINE int32_t signed_value(ScanSymbol symbol, uint64_t ahead) {
  const int32_t bits = symbol.value(ahead);
  const int32_t all = (1 << symbol.size()) - 1;
  return bits - (all & (2 * bits - all) >> 31);
}

bool decode_dc(const Scan& scan, const EntropyData& data, FlJpegEntry& state, Span columns,
               const DcRow& row) {
  if (state.position > data.bits()) return false;
  BitReader reader(data, state.position);
  const int scale = 1 << scan.shift;
  for (int64_t column = columns.begin; column < columns.end; ++column) {
    for (size_t i = 0; i < scan.blocks.size(); ++i) {
      int16_t& out = row.first[i][column * row.step[i]];
      if (scan.refines) {
        out = static_cast<int16_t>(out | (reader.ahead() >> 63) * scale);
        reader.skip(1);
        continue;
      }
      const ScanTable& table = scan.tables[scan.blocks[i].table];
      const ScanSymbol symbol = reader.peek(table);
      if (symbol.is_empty()) return false;
      int16_t& predictor = state.predictors[scan.blocks[i].component];
      const int32_t value = predictor + signed_value(symbol, reader.ahead());
      predictor = static_cast<int16_t>(value);
      if (predictor != value) return false;
      out = static_cast<int16_t>(value * scale);
      reader.skip(symbol.bits());
    }
    if (reader.position() > data.bits()) return false;
  }
  state.position = reader.position();
  return true;
}

// Decodes the first scan of a band.
template <bool kStores>
HWY_NOINLINE bool decode_first(const Scan& scan, const EntropyData& data, FlJpegEntry& state,
                               Span columns, const AcRow row) {
  BitReader reader(data, state.position);
  const ScanTable& table = scan.tables[0];
  const uint64_t band_end = scan.band.end;
  const int scale = 1 << scan.shift;
  int64_t column = columns.begin + state.predictors[0];
  while (column < columns.end) {
    int16_t* block = kStores ? row.coefficients + int64_t{64} * column : nullptr;
    uint64_t nonzero = 0;
    int64_t blocks = 1;
    uint64_t k = scan.band.begin;
    do {
      const ScanSymbol symbol = reader.peek(table);
      if (symbol.is_empty()) return false;
      const uint64_t ahead = reader.ahead();
      reader.skip(symbol.bits());
      if (symbol.ends_band()) {
        blocks = (1 << symbol.size()) + symbol.value(ahead);
        break;
      }
      k += symbol.run();
      if (k >= band_end) return false;
      nonzero |= uint64_t{symbol.size() != 0} << k;
      if constexpr (kStores) {
        block[k] = static_cast<int16_t>(signed_value(symbol, ahead) * scale);
      }
    } while (++k < band_end);
    row.nonzero[column] |= nonzero;
    column += blocks;
    if (reader.position() > data.bits()) return false;
  }
  state = {static_cast<uint32_t>(reader.position()), {static_cast<int16_t>(column - columns.end)}};
  return true;
}

// Moves those of the coefficients `old` away from zero whose bit in `corrections` is set. The last
// coefficient has the lowest bit.
HWY_INLINE void correct(int16_t* block, uint64_t old, uint64_t corrections, int scale) {
  if (corrections == 0) return;
  const BitList places(old);
  const size_t last = __builtin_popcountll(old) - 1;
  do {
    int16_t& value = block[places[last - __builtin_ctzll(corrections)]];
    value = static_cast<int16_t>(value + (value >> 15 | 1) * scale);
    corrections &= corrections - 1;
  } while (corrections != 0);
}

// Decodes a scan that adds one bit. A symbol's run counts only the coefficients that are still
// zero. Each of the others that it passes has a correction bit after the symbol. A list of the
// zeros' places gives the number of those bits at once, and they are applied at the end of the
// block.
template <bool kStores>
HWY_NOINLINE bool decode_refinement(const Scan& scan, const EntropyData& data, FlJpegEntry& state,
                                    Span columns, const AcRow row) {
  BitReader reader(data, state.position);
  const ScanTable& table = scan.tables[0];
  const uint64_t band = (~uint64_t{0} >> (64 - scan.band.length())) << scan.band.begin;
  const uint64_t band_end = scan.band.end;
  const int scale = 1 << scan.shift;
  int32_t band_run = state.predictors[0];
  for (int64_t column = columns.begin; column < columns.end; ++column) {
    int16_t* block = kStores ? row.coefficients + int64_t{64} * column : nullptr;
    const uint64_t old = row.nonzero[column] & band;
    uint64_t corrections = 0;
    uint64_t k = scan.band.begin;
    if (band_run == 0) {
      const BitList zeros(~old & band);
      const uint64_t zero_count = __builtin_popcountll(~old & band);
      uint64_t added = 0;
      uint64_t rank = 0;
      do {
        const ScanSymbol symbol = reader.peek(table);
        if (symbol.is_empty()) return false;
        const uint64_t ahead = reader.ahead();
        if (symbol.ends_band()) {
          band_run = (1 << symbol.size()) + symbol.value(ahead);
          reader.skip(symbol.bits());
          break;
        }
        rank += symbol.run();
        if (rank >= zero_count) return false;
        const uint64_t place = zeros[rank++];
        const uint64_t passed = place - (k + symbol.run());
        if (symbol.bits() + passed <= BitReader::kMaxSkip) [[likely]] {
          corrections = corrections << passed | ahead << symbol.bits() >> 1 >> (63 - passed);
          reader.skip(symbol.bits() + passed);
        } else {
          reader.skip(symbol.bits());
          reader.take(passed, corrections);
        }
        added |= uint64_t{symbol.size()} << place;
        if constexpr (kStores) {
          const int sign = static_cast<int>(2 * symbol.value(ahead) - symbol.size());
          block[place] = static_cast<int16_t>(sign * scale);
        }
        k = place + 1;
      } while (k < band_end);
      row.nonzero[column] |= added;
    }
    if (band_run > 0) {
      --band_run;
      reader.take(__builtin_popcountll(old >> k), corrections);
    }
    if constexpr (kStores) correct(block, old, corrections, scale);
    if (reader.position() > data.bits()) return false;
  }
  state = {static_cast<uint32_t>(reader.position()), {static_cast<int16_t>(band_run)}};
  return true;
}

bool decode_ac(const Scan& scan, const EntropyData& data, FlJpegEntry& state, Span columns,
               const AcRow& row) {
  if (state.position > data.bits() || state.predictors[0] < 0) return false;
  const bool stores = row.coefficients != nullptr;
  if (scan.refines) {
    return (stores ? decode_refinement<true> : decode_refinement<false>)(scan, data, state, columns,
                                                                         row);
  }
  return (stores ? decode_first<true> : decode_first<false>)(scan, data, state, columns, row);
}

ScanKernels choose_scan_kernels() { return {decode_dc, decode_ac}; }

}  // namespace
}  // namespace feedline::jpeg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace feedline::jpeg {

HWY_EXPORT(choose_scan_kernels);
ScanKernels scan_kernels() { return HWY_DYNAMIC_DISPATCH(choose_scan_kernels)(); }

}  // namespace feedline::jpeg
#endif
