#include "backends/cpu/jpeg/window_decoder.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/jpeg/pair_quantizers.h"
#include "backends/cpu/jpeg/sample_planes.h"
#include "codecs/image/jpeg/unstuff.h"

namespace feedline::cpu {
namespace {

/// What a lane is working on. Restart markers cut a segment into runs.
struct Segment {
  int row = 0;
  Span columns;       ///< The segment's MCU columns, cut off at the window's right edge.
  Span run;           ///< The current run's MCUs, counted from the segment's first.
  size_t marker = 0;  ///< Where in the file the run's bytes stopped.
  size_t file_end = 0;
  FlJpegEntry state{};
};

/// Assigns a band's segments to the lanes, and runs the IDCT on each as soon as it is complete,
/// while its coefficients are still in the cache.
class WindowDecoder {
 public:
  WindowDecoder(const IndexedJpeg& jpeg, Lanes& lanes, SamplePlanes& planes)
      : jpeg_(jpeg), all_(lanes), planes_(planes) {
    map_positions();
  }

  void decode_band(Span rows) {
    const int first_column = columns_.begin / segment_mcus_ * segment_mcus_;
    int row = rows.begin;
    int column = first_column;
    const auto assign_next_segment = [&](int lane) {
      if (row == rows.end) return false;
      start_segment(lane, row, column);
      column += segment_mcus_;
      if (column >= columns_.end) {
        column = first_column;
        ++row;
      }
      return true;
    };

    int busy = 0;
    while (busy < kLaneCount && assign_next_segment(busy)) ++busy;
    while (busy > 0) {
      advance_lanes(all_, busy);
      for (int lane = busy - 1; lane >= 0; --lane) {
        if (all_.lanes[lane].place.word < all_.lanes[lane].limit.word || finish_run(lane)) continue;
        finish_segment(lane);
        if (!assign_next_segment(lane) && lane != --busy) move_lane(busy, lane);
      }
    }
  }

 private:
  // Chooses the tables for as many blocks as a lane can reach.
  void map_positions() {
    const size_t bytes = jpeg_.file.size() * planes_.mcus().size().area() /
                         (size_t{header_.mcus_across} * header_.mcus_down);
    const int blocks = segment_mcus_ * mcu_blocks_ + kStepsPerRound + 1;
    for (int block = 0; block < blocks;) {
      for (uint32_t c = 0; c < header_.component_count; ++c) {
        const int count = header_.components[c].blocks_across * header_.components[c].blocks_down;
        for (int i = 0; i < count && block < blocks; ++i) map_block(block++, c, bytes);
      }
    }
  }

  void map_block(int block, uint32_t component, size_t window_bytes) {
    constexpr int kLast = jpeg::HuffmanTables::kPrefixLength;
    components_[block] = component;
    const auto tables = std::span(all_.table_at).subspan(size_t{64} * block, 64);
    std::ranges::fill(tables.first(64 - kLast), &all_.tables.fastest_ac(component, window_bytes));
    std::ranges::fill(tables.last(kLast), &all_.tables.ac(component));
    tables[0] = &all_.tables.dc(component);
  }

  void start_segment(int lane, int row, int column) {
    Segment& segment = segments_[lane];
    const uint32_t number = row * layout_.segments_across + column / segment_mcus_;
    segment.row = row;
    segment.columns = {column, std::min(column + segment_mcus_, columns_.end)};
    segment.run = {};
    segment.state = fl_jpeg_load_entry(jpeg_.index.data(), number);
    segment.file_end = number + 1 < layout_.entries
                           ? fl_jpeg_load_entry(jpeg_.index.data(), number + 1).position / 8 + 1
                           : jpeg_.file.size();
    start_run(lane);
  }

  void start_run(int number) {
    Segment& segment = segments_[number];
    segment.run = {segment.run.end, segment.columns.length()};
    if (const uint32_t interval = header_.restart_interval; interval != 0) {
      const uint32_t mcu =
          segment.row * header_.mcus_across + segment.columns.begin + segment.run.begin;
      segment.run.end =
          std::min<int>(segment.run.end, segment.run.begin + interval - mcu % interval);
    }
    Lane& lane = all_.lanes[number];
    const size_t start = segment.state.position / 8;
    const size_t count = std::min(segment.file_end - start, lane.stream.size() - kRowSlack);
    segment.marker = jpeg::unstuff(jpeg_.file, start, start + count, lane.stream.data()).stopped_at;
    lane.place =
        jpeg::StreamPlace::at(segment.state.position % 8, 64 * mcu_blocks_ * segment.run.begin);
    lane.limit = jpeg::StreamPlace::at(0, 64 * mcu_blocks_ * segment.run.end);
  }

  // Turns the finished run's DC differences into values. If the segment has another run, starts it
  // and returns true.
  bool finish_run(int number) {
    Segment& segment = segments_[number];
    Lane& lane = all_.lanes[number];
    for (int block = mcu_blocks_ * segment.run.begin; block < mcu_blocks_ * segment.run.end;
         ++block) {
      int16_t& predictor = segment.state.predictors[components_[block]];
      int16_t& dc = lane.coefficients[64 * block];
      dc = predictor = static_cast<int16_t>(predictor + dc);
    }
    if (segment.run.end == segment.columns.length()) return false;
    std::fill(&lane.coefficients[lane.limit.coefficient()], &lane.coefficients[written(lane)], 0);
    segment.state = {static_cast<uint32_t>(8 * (segment.marker + 2)), {}};
    start_run(number);
    return true;
  }

  void finish_segment(int number) {
    const Segment& segment = segments_[number];
    Lane& lane = all_.lanes[number];
    const int skipped = std::max(columns_.begin - segment.columns.begin, 0) / 2;
    const int count = divide_up(segment.columns.length(), 2) - skipped;
    const int64_t mcu_size = 64 * mcu_blocks_;
    const int16_t* blocks = &lane.coefficients[2 * skipped * mcu_size];
    for (int c = 0; c < static_cast<int>(header_.component_count); ++c) {
      const int across = header_.components[c].blocks_across;
      const int side = planes_.block_side(c);
      const int64_t stride = planes_.row_stride(c);
      uint8_t* corner = planes_.corner(c, segment.row, segment.columns.begin + 2 * skipped);
      for (int down = 0; down < header_.components[c].blocks_down; ++down, blocks += 64 * across) {
        // An MCU has a pair of blocks in each row, or else two MCUs have.
        pixels_.idct({blocks, across == 2 ? 64 : mcu_size, 2 * mcu_size / across, count * across,
                      quantizers_.of(c), corner + down * side * stride, stride},
                     side);
      }
    }
    std::fill_n(lane.coefficients.data(), written(lane), 0);
  }

  // Returns how many of a lane's coefficients may be nonzero.
  static size_t written(const Lane& lane) { return lane.place.coefficient(); }

  // Moves a busy lane into an idle one. This keeps the busy lanes at the front once the band has no
  // segments left.
  void move_lane(int from, int to) {
    Lane& source = all_.lanes[from];
    Lane& target = all_.lanes[to];
    const Segment& segment = segments_[to] = segments_[from];
    const size_t bytes = segment.marker - segment.state.position / 8;
    std::copy_n(source.stream.data(), std::min(bytes, source.stream.size()), target.stream.data());
    std::swap_ranges(source.coefficients.data(), &source.coefficients[written(source)],
                     target.coefficients.data());
    target.place = source.place;
    target.limit = source.limit;
  }

  const IndexedJpeg& jpeg_;
  Lanes& all_;
  SamplePlanes& planes_;
  const FlJpegHeader& header_ = jpeg_.header;
  const FlJpegIndexLayout layout_ = fl_jpeg_index_layout(&header_);
  const int segment_mcus_ = static_cast<int>(layout_.segment_mcus);
  const int mcu_blocks_ = static_cast<int>(header_.mcu_blocks);
  const Span columns_ = planes_.mcus().x;
  const PixelKernels pixels_ = pixel_kernels();
  const PairQuantizers quantizers_{jpeg_.file, header_};
  std::array<uint8_t, kLaneBlocks> components_{};
  std::array<Segment, kLaneCount> segments_;
};

}  // namespace

void decode_window(const IndexedJpeg& jpeg, int reduction, Rect window, Lanes& lanes, Arena& arena,
                   Stage& first) {
  SamplePlanes planes(jpeg.header, reduction, window, arena, first);
  WindowDecoder decoder(jpeg, lanes, planes);
  const Span rows = planes.mcus().y;
  for (int top = rows.begin; top < rows.end; top += planes.band_height()) {
    const int bottom = std::min(top + planes.band_height(), rows.end);
    decoder.decode_band({top, bottom});
    planes.emit(bottom);
  }
}

}  // namespace feedline::cpu
