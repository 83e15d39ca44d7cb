#include "codecs/image/jpeg/index_builder.h"

#include <algorithm>
#include <memory>

#include "codecs/image/jpeg/skimmer.h"

namespace feedline::jpeg {
namespace {

/// Follows a scan's blocks in order, checks that they are where they belong, and writes the
/// entries.
class IndexWriter {
 public:
  IndexWriter(const FlJpegHeader& header, const EntropyData& data, const SkimLanes& lanes,
              std::span<uint8_t> index)
      : header_(header), data_(data), codes_(*lanes.codes), index_(index) {
    for (uint32_t i = 0; i < components_.size(); ++i) {
      components_[i] = lanes.tables.component(i % header.mcu_blocks);
    }
    start_interval();
  }

  bool is_complete() const { return block_ == blocks_; }

  /// Returns false if the file is not clean.
  bool add(const Skimmer::Blocks& blocks) {
    if (blocks.interval != interval_) return blocks.interval < interval_;
    auto ends = blocks.ends.first(std::min<uint64_t>(blocks.ends.size(), interval_end_ - block_));
    uint32_t errors = 0;
    for (const uint32_t end : ends) errors |= skim_state::is_error(end) ? 1 : 0;
    if (errors != 0) return false;
    while (!ends.empty()) {
      if (block_ == segment_end_) start_segment();
      const auto some = ends.first(std::min<uint64_t>(ends.size(), segment_end_ - block_));
      add_within_segment(blocks.origin, some);
      ends = ends.subspan(some.size());
    }
    return block_ < interval_end_ || finish_interval();
  }

 private:
  void start_interval() {
    const uint64_t length = uint64_t{header_.restart_interval} * header_.mcu_blocks;
    interval_end_ = length == 0 ? blocks_ : std::min(block_ + length, blocks_);
    predictors_ = {};
  }

  bool finish_interval() {
    const uint32_t end = data_.interval_ends()[interval_++];
    if (position_ > end) return false;
    if (is_complete()) return true;
    if (end - position_ >= 8) return false;
    position_ = end;
    start_interval();
    return true;
  }

  void start_segment() {
    const std::vector<uint32_t>& gaps = data_.gaps();
    while (gaps_passed_ < gaps.size() && gaps[gaps_passed_] <= position_ / 8) ++gaps_passed_;
    FlJpegEntry entry{position_ + 8 * (header_.scan + gaps_passed_), {}};
    std::ranges::transform(predictors_, entry.predictors,
                           [](uint32_t sum) { return static_cast<int16_t>(sum); });
    fl_jpeg_store_entry(index_.data(), entries_++, &entry);

    const uint32_t mcus = std::min(segment_mcus_, header_.mcus_across - column_);
    column_ = column_ + mcus == header_.mcus_across ? 0 : column_ + mcus;
    segment_start_ = block_;
    segment_end_ = block_ + mcus * header_.mcu_blocks;
  }

  // Each block's start is known, so these DC symbols need not wait for each other.
  void add_within_segment(uint32_t origin, std::span<const uint32_t> ends) {
    const uint8_t* component = &components_[block_ - segment_start_];
    const uint8_t* data = data_.data();
    uint32_t position = position_;
    for (const uint32_t end : ends) {
      const uint64_t ahead = bits_at(data, position);
      predictors_[*component] += codes_.find(codes_.dc(*component), ahead).value(ahead);
      position = origin + skim_state::position(end);
      ++component;
    }
    position_ = position;
    block_ += ends.size();
  }

  const FlJpegHeader& header_;
  const EntropyData& data_;
  const HuffmanTables& codes_;
  std::span<uint8_t> index_;
  const uint32_t segment_mcus_ = fl_jpeg_index_layout(&header_).segment_mcus;
  const uint64_t blocks_ = uint64_t{header_.mcus_across} * header_.mcus_down * header_.mcu_blocks;
  /// The component of each block of a segment.
  std::array<uint8_t, FL_JPEG_MAX_SEGMENT_BLOCKS> components_{};

  // The next block, and the state in which it starts.
  uint64_t block_ = 0;
  uint32_t position_ = 0;
  std::array<uint32_t, FL_JPEG_MAX_COMPONENTS> predictors_{};

  size_t interval_ = 0;
  uint64_t interval_end_ = 0;
  uint64_t segment_start_ = 0;
  uint64_t segment_end_ = 0;
  uint32_t column_ = 0;
  uint32_t entries_ = 0;
  uint32_t gaps_passed_ = 0;
};

}  // namespace

bool build_index(Bytes file, const FlJpegHeader& header, const HuffmanTables& tables,
                 std::span<uint8_t> index) {
  thread_local const auto lanes = std::make_unique<SkimLanes>();
  lanes->tables.load(file, header);
  lanes->codes = &tables;

  const uint32_t mcus = header.mcus_across * header.mcus_down;
  EntropyData data(file);
  data.append_scan(header.scan,
                   header.restart_interval == 0 ? 1 : divide_up(mcus, header.restart_interval));
  Skimmer skimmer(data, *lanes);
  IndexWriter writer(header, data, *lanes, index);
  for (auto some = skimmer.next(); !some.empty(); some = skimmer.next()) {
    for (const Skimmer::Blocks& blocks : some) {
      if (!writer.add(blocks)) return false;
      if (writer.is_complete()) return true;
    }
  }
  return false;
}

bool build_index(Bytes file, const FlJpegHeader& header, std::span<uint8_t> index) {
  thread_local const auto tables = std::make_unique<HuffmanTables>();
  tables->load(file, header);
  return build_index(file, header, *tables, index);
}

}  // namespace feedline::jpeg
