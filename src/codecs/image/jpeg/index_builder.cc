#include "codecs/image/jpeg/index_builder.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "codecs/image/jpeg/skim_table.h"
#include "core/memory.h"

namespace feedline::jpeg {
namespace {

static_assert(SkimTable::kLookupBits == HuffmanTables::kLookupBits);

// The most that one MCU can read, so that the end needs checking only between MCUs.
constexpr size_t kOverrunBytes = FL_JPEG_MAX_MCU_BLOCKS * 64 * 4 + 16;

/// The data from one marker to the next, without the zeros that are stuffed after each 0xFF.
class Interval {
 public:
  Interval(Bytes file, size_t scan)
      : file_(file), memory_(allocate(file.size() - scan + kOverrunBytes)) {
    load(scan);
  }

  const uint8_t* data() const { return static_cast<const uint8_t*>(memory_.get()); }
  size_t bits() const { return 8 * size_; }

  /// Returns the bit position in the file of bit `at` of the data. `at` must not decrease from call
  /// to call.
  uint32_t position_in_file(size_t at) {
    while (passed_ < stuffed_after_.size() && stuffed_after_[passed_] < at / 8) ++passed_;
    return static_cast<uint32_t>(8 * (start_ + passed_) + at);
  }

  /// Goes on to the next interval, if restart marker `number` follows this one.
  bool advance(uint32_t number) {
    if (end_ + 2 > file_.size() || file_[end_ + 1] != 0xD0 + number % 8) return false;
    load(end_ + 2);
    return true;
  }

 private:
  void load(size_t start) {
    auto* out = static_cast<uint8_t*>(memory_.get());
    start_ = end_ = start;
    size_ = passed_ = 0;
    stuffed_after_.clear();
    while (end_ < file_.size()) {
      const Bytes rest = file_.subspan(end_);
      const auto* found = static_cast<const uint8_t*>(std::memchr(rest.data(), 0xFF, rest.size()));
      const size_t plain = found != nullptr ? found - rest.data() : rest.size();
      std::memcpy(out + size_, rest.data(), plain);
      size_ += plain;
      end_ += plain;
      if (plain + 2 > rest.size() || rest[plain + 1] != 0) break;
      stuffed_after_.push_back(static_cast<uint32_t>(size_));
      out[size_++] = 0xFF;
      end_ += 2;
    }
  }

  Bytes file_;
  std::shared_ptr<void> memory_;
  size_t start_ = 0;
  size_t end_ = 0;
  size_t size_ = 0;
  std::vector<uint32_t> stuffed_after_;
  size_t passed_ = 0;
};

/// Skips over blocks without computing their AC coefficients. Each symbol must wait for the one
/// before it, so this is written for latency.
class Skimmer {
 public:
  Skimmer(const HuffmanTables& tables, const uint8_t* data)
      : tables_(&tables), data_(data), next_(data) {
    refill();
    lookup_ = ahead_ >> (64 - HuffmanTables::kLookupBits);
  }

  size_t bits_read() const { return 8 * (next_ - data_) - count_; }

  [[gnu::always_inline]] bool skip_block(uint32_t component, const SkimTable& skim,
                                         int16_t& predictor) {
    const Action dc = find(tables_->dc(component));
    if (dc.is_empty()) return false;
    predictor = static_cast<int16_t>(predictor + dc.value(ahead_));
    consume(dc.bits());
    size_t k = 1;
    do {
      const uint32_t several = skim[lookup_];
      const size_t next = k + SkimTable::advance(several);
      if (several != 0 && next <= 64) [[likely]] {
        consume(SkimTable::bits(several));
        k = next;
      } else if (next - SkimTable::kEndOfBlock < 64) {
        consume(SkimTable::bits(several));
        return true;
      } else {  // A long code, or the block is full before the last of those symbols.
        const Action one = find(tables_->ac(component));
        if (one.is_empty()) return false;
        consume(one.bits());
        k = one.next(k);
      }
    } while (k < 64);
    return k == 64;
  }

 private:
  [[gnu::always_inline]] Action find(uint32_t table) const {
    const Action action = (tables_->actions() + table)[lookup_];
    if (action.is_empty()) [[unlikely]]
      return tables_->resolve(table, ahead_);
    return action;
  }

  void consume(uint32_t bits) {
    ahead_ <<= bits;
    count_ -= bits;
    // Enough bits are left for the next lookup, so it need not wait for the refill.
    lookup_ = ahead_ >> (64 - HuffmanTables::kLookupBits);
    refill();
  }

  void refill() {
    ahead_ |= load_ahead(next_) >> count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }

  const HuffmanTables* tables_;
  const uint8_t* data_;
  const uint8_t* next_;
  uint64_t ahead_ = 0;
  uint64_t lookup_ = 0;
  uint32_t count_ = 0;
};

}  // namespace

bool build_index(Bytes file, const FlJpegHeader& header, HuffmanTables& tables,
                 std::span<uint8_t> index) {
  const FlJpegIndexLayout layout = fl_jpeg_index_layout(&header);
  Interval interval(file, header.scan);
  Skimmer skimmer(tables, interval.data());
  std::array<const SkimTable*, FL_JPEG_MAX_COMPONENTS> skims{};
  for (uint32_t c = 0; c < header.component_count; ++c) skims[c] = &tables.skim(c);
  FlJpegEntry state{};
  uint32_t entries = 0;
  uint32_t restarts = 0;
  uint32_t since_restart = 0;

  for (uint32_t row = 0; row < header.mcus_down; ++row) {
    for (uint32_t column = 0, next_entry = 0; column < header.mcus_across; ++column) {
      if (header.restart_interval != 0 && since_restart++ == header.restart_interval) {
        if (skimmer.bits_read() + 8 <= interval.bits() || !interval.advance(restarts++)) {
          return false;
        }
        skimmer = Skimmer(tables, interval.data());
        state = {};
        since_restart = 1;
      }
      if (column == next_entry) {
        state.position = interval.position_in_file(skimmer.bits_read());
        fl_jpeg_store_entry(index.data(), entries++, &state);
        next_entry += layout.segment_mcus;
      }
      for (uint32_t c = 0; c < header.component_count; ++c) {
        const FlJpegComponent& component = header.components[c];
        for (int left = component.blocks_across * component.blocks_down; left > 0; --left) {
          if (!skimmer.skip_block(c, *skims[c], state.predictors[c])) return false;
        }
      }
      if (skimmer.bits_read() > interval.bits()) return false;
    }
  }
  return true;
}

bool build_index(Bytes file, const FlJpegHeader& header, std::span<uint8_t> index) {
  thread_local const auto tables = std::make_unique<HuffmanTables>();
  tables->load(file, header);
  return build_index(file, header, *tables, index);
}

}  // namespace feedline::jpeg
