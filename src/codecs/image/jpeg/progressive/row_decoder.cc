#include "codecs/image/jpeg/progressive/row_decoder.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

// Returns whether only padding is left of one of the scan's restart intervals at `position`.
bool ends_interval(const ProgressiveJpeg& jpeg, const Scan& scan, uint32_t interval,
                   uint32_t position) {
  return round_up(position, 8U) == jpeg.data.interval_ends()[scan.first_interval + interval];
}

// Calls `decode` for each part of a row's `columns` that lies in one restart interval, and steps
// over the restarts that follow those parts. Returns whether all is clean.
template <typename Decode>
bool for_each_run(const ProgressiveJpeg& jpeg, const Scan& scan, int row, Span columns,
                  FlJpegEntry& state, Decode decode) {
  const uint32_t interval = scan.restart_interval;
  if (interval == 0) return decode(columns);
  const uint32_t row_start = row * scan.mcus.width;
  for (int column = columns.begin; column < columns.end;) {
    const uint32_t number = (row_start + column) / interval;
    const auto restart = static_cast<int>((number + 1) * interval - row_start);
    const int end = std::min(restart, columns.end);
    if (!decode(Span{column, end})) return false;
    column = end;
    if (end < restart) break;
    if (!ends_interval(jpeg, scan, number, state.position)) return false;
    state = {round_up(state.position, 8U), {}};
  }
  return true;
}

// Returns the scan's own MCUs within some columns of the frame's.
Span scan_columns(const Scan& scan, Span frame_columns) {
  const int factor = scan.per_frame_mcu.width;
  return {frame_columns.begin * factor, std::min(frame_columns.end * factor, scan.mcus.width)};
}

Span counted_from(int first, Span columns) { return {columns.begin - first, columns.end - first}; }

// `nonzero` has the masks of all the blocks of an AC scan's component.
bool index_scan(const ProgressiveJpeg& jpeg, const Scan& scan, std::span<uint64_t> nonzero,
                std::span<uint8_t> index) {
  const ScanKernels kernels = scan_kernels();
  std::array<int16_t, FL_JPEG_MAX_MCU_BLOCKS> unwanted{};
  DcRow dc{};
  for (size_t i = 0; i < unwanted.size(); ++i) dc.first[i] = &unwanted[i];

  const auto length = static_cast<int>(jpeg.layout.segment_mcus);
  FlJpegEntry state{
      scan.first_interval == 0 ? 0 : jpeg.data.interval_ends()[scan.first_interval - 1], {}};
  for (int row = 0; row < scan.mcus.height; ++row) {
    const auto decode = [&](Span run) {
      if (scan.is_dc()) return kernels.dc(scan, jpeg.data, state, run, dc);
      return kernels.ac(scan, jpeg.data, state, run,
                        {&nonzero[int64_t{row} * scan.mcus.width], nullptr});
    };
    for (int segment = 0; segment < static_cast<int>(jpeg.layout.segments_across); ++segment) {
      fl_jpeg_store_entry(index.data(), jpeg.entry(scan, row, segment), &state);
      const Span columns = scan_columns(scan, {segment * length, (segment + 1) * length});
      if (!for_each_run(jpeg, scan, row, columns, state, decode)) return false;
    }
  }
  const uint32_t last =
      scan.restart_interval == 0 ? 0 : (scan.mcus.area() - 1) / scan.restart_interval;
  return ends_interval(jpeg, scan, last, state.position);
}

}  // namespace

bool build_index(const ProgressiveJpeg& jpeg, std::span<uint8_t> index) {
  // Components do not depend on each other, so only one needs its masks at a time.
  std::vector<uint64_t> nonzero;
  for (uint32_t c = 0; c < jpeg.header.component_count; ++c) {
    nonzero.clear();
    for (const Scan& scan : jpeg.scans) {
      if (scan.blocks[0].component != c) continue;
      if (!scan.is_dc()) nonzero.resize(scan.mcus.area());
      if (!index_scan(jpeg, scan, nonzero, index)) return false;
    }
  }
  return true;
}

RowDecoder::RowDecoder(const ProgressiveJpeg& jpeg, Bytes index, Span columns)
    : jpeg_(jpeg),
      index_(index),
      segment_(columns.begin / static_cast<int>(jpeg.layout.segment_mcus)),
      parsed_{segment_ * static_cast<int>(jpeg.layout.segment_mcus), columns.end},
      first_wanted_(columns.begin / 2 * 2),
      dc_(size_t{4} * FL_JPEG_MAX_COMPONENTS * parsed_.length()),
      nonzero_(size_t{2} * parsed_.length()),
      coefficients_(size_t{128} * round_up(parsed_.length(), 2)) {}

void RowDecoder::seek(int mcu_row) {
  mcu_row_ = mcu_row;
  for (const Scan& scan : jpeg_.scans) {
    if (!scan.is_dc()) continue;
    const Span columns = scan_columns(scan, parsed_);
    const int top = mcu_row * scan.per_frame_mcu.height;
    for (int row = top; row < std::min(top + scan.per_frame_mcu.height, scan.mcus.height); ++row) {
      DcRow out{};
      for (size_t i = 0; i < scan.blocks.size(); ++i) {
        const Scan::Block& block = scan.blocks[i];
        const size_t line = 2 * block.component + block.down + row - top;
        out.first[i] = &dc_[line * 2 * parsed_.length() + block.across];
        out.step[i] =
            jpeg_.header.components[block.component].blocks_across / scan.per_frame_mcu.width;
      }
      FlJpegEntry state = fl_jpeg_load_entry(index_.data(), jpeg_.entry(scan, row, segment_));
      for_each_run(jpeg_, scan, row, columns, state, [&](Span run) {
        return kernels_.dc(scan, jpeg_.data, state, counted_from(columns.begin, run), out);
      });
    }
  }
}

const int16_t* RowDecoder::read(uint32_t component, int down) {
  const FlJpegComponent& part = jpeg_.header.components[component];
  const int row = mcu_row_ * part.blocks_down + down;
  const int first = parsed_.begin * part.blocks_across;
  const Span wanted{first_wanted_ * part.blocks_across - first,
                    parsed_.length() * part.blocks_across};
  int16_t* const result = &coefficients_[size_t{64} * wanted.begin];
  std::fill(result, coefficients_.data() + int64_t{64} * round_up(wanted.end, 2), 0);
  std::fill_n(nonzero_.begin(), wanted.end, 0);

  const int16_t* dc = &dc_[size_t{2 * component + down} * 2 * parsed_.length()];
  for (int block = wanted.begin; block < wanted.end; ++block) {
    coefficients_[size_t{64} * block] = dc[block];
  }
  for (const Scan& scan : jpeg_.scans) {
    if (scan.is_dc() || scan.blocks[0].component != component || row >= scan.mcus.height) continue;
    FlJpegEntry state = fl_jpeg_load_entry(index_.data(), jpeg_.entry(scan, row, segment_));
    const auto decode = [&](Span frame_columns, int16_t* coefficients) {
      for_each_run(jpeg_, scan, row, scan_columns(scan, frame_columns), state, [&](Span run) {
        return kernels_.ac(scan, jpeg_.data, state, counted_from(first, run),
                           {nonzero_.data(), coefficients});
      });
    };
    decode({parsed_.begin, first_wanted_}, nullptr);
    decode({first_wanted_, parsed_.end}, coefficients_.data());
  }
  return result;
}

}  // namespace feedline::jpeg
