#include "codecs/image/jpeg/progressive/progressive_jpeg.h"

#include <algorithm>

namespace feedline::jpeg {
namespace {

/// The index takes at most this part of the file, unless one entry for each row takes more.
constexpr uint32_t kFileBytesPerIndexByte = 25;
/// Coefficients have 16 bits, and a refinement must find them as nonzero as their scan left them.
constexpr uint32_t kMaxCoefficientBits = 15;
constexpr int kMaxShift = 13;

/// Reads the scans' parameters, and checks that each follows from those before it.
class ScanParser {
 public:
  ScanParser(Bytes file, const FlJpegDefinitions& defined, const FlJpegHeader& frame)
      : file_(file), defined_(defined), frame_(frame) {
    for (auto& component : shifts_) component.fill(kNotYet);
  }

  std::optional<Scan> parse(uint32_t parameters) {
    const uint32_t count = file_[parameters];
    const Bytes tail = file_.subspan(parameters + 1 + 2 * count);
    const int last_shift = tail[2] >> 4;
    Scan scan{.band = {tail[0], tail[1] + 1}, .shift = tail[2] & 15, .refines = last_shift != 0};
    const bool is_valid_band =
        scan.is_dc() ? scan.band.end == 1
                     : count == 1 && scan.band.begin < scan.band.end && scan.band.end <= 64;
    if (!is_valid_band || scan.shift > kMaxShift ||
        (scan.refines && scan.shift != last_shift - 1)) {
      return std::nullopt;
    }
    scan.tables.reserve(std::min<size_t>(count, FL_JPEG_MAX_COMPONENTS));
    for (uint32_t i = 0, c = 0; i < count; ++i, ++c) {
      const Bytes selectors = file_.subspan(parameters + 1 + 2 * i);
      while (c < frame_.component_count && file_[defined_.frame + 6 + 3 * c] != selectors[0]) ++c;
      if (c == frame_.component_count || !advance(c, scan) || !add_table(selectors[1], scan)) {
        return std::nullopt;
      }
      add_blocks(c, count > 1, scan);
    }
    return scan;
  }

  /// Returns whether every bit has been given. If not, libjpeg smooths the image.
  bool is_complete() const {
    return std::ranges::all_of(
        std::span(shifts_).first(frame_.component_count),
        [](const auto& shifts) { return std::ranges::count(shifts, 0) == 64; });
  }

 private:
  static constexpr int8_t kNotYet = -1;

  bool advance(uint32_t component, const Scan& scan) {
    auto& shifts = shifts_[component];
    if (!scan.is_dc() && shifts[0] == kNotYet) return false;
    const int expected = scan.refines ? scan.shift + 1 : kNotYet;
    for (int k = scan.band.begin; k < scan.band.end; ++k) {
      if (std::exchange(shifts[k], scan.shift) != expected) return false;
    }
    return true;
  }

  bool add_table(uint32_t selector, Scan& scan) const {
    if (scan.is_dc() && scan.refines) return true;
    const uint32_t table = fl_jpeg_find_huffman(file_.data(), &defined_, scan.is_dc(),
                                                scan.is_dc() ? selector >> 4 : selector & 15);
    if (table == 0) return false;
    scan.tables.emplace_back(&file_[table], scan.is_dc(),
                             scan.refines ? 1 : kMaxCoefficientBits - scan.shift);
    return true;
  }

  void add_blocks(uint8_t component, bool is_interleaved, Scan& scan) const {
    const auto table = static_cast<uint8_t>(std::max<size_t>(scan.tables.size(), 1) - 1);
    const FlJpegComponent& part = frame_.components[component];
    if (is_interleaved) {
      scan.mcus = {static_cast<int>(frame_.mcus_down), static_cast<int>(frame_.mcus_across)};
      for (uint8_t down = 0; down < part.blocks_down; ++down) {
        for (uint8_t across = 0; across < part.blocks_across; ++across) {
          scan.blocks.push_back({component, down, across, table});
        }
      }
      return;
    }
    // Such a scan lacks the blocks that only fill the frame's last MCUs.
    const FlJpegComponent& luma = frame_.components[0];
    scan.mcus = {divide_up<int>(frame_.height * part.blocks_down, 8 * luma.blocks_down),
                 divide_up<int>(frame_.width * part.blocks_across, 8 * luma.blocks_across)};
    scan.per_frame_mcu = {part.blocks_down, part.blocks_across};
    scan.blocks.push_back({component, 0, 0, table});
  }

  Bytes file_;
  const FlJpegDefinitions& defined_;
  const FlJpegHeader& frame_;
  /// The lowest bit of each coefficient that the scans so far have given.
  std::array<std::array<int8_t, 64>, FL_JPEG_MAX_COMPONENTS> shifts_{};
};

void lay_out_index(ProgressiveJpeg& jpeg) {
  uint32_t rows = 0;
  for (const Scan& scan : jpeg.scans) rows += scan.mcus.height;
  const uint32_t affordable =
      jpeg.data.bits() / 8 / kFileBytesPerIndexByte / FL_JPEG_ENTRY_BYTES / rows;
  FlJpegIndexLayout& layout = jpeg.layout;
  layout.segment_mcus = 2 * divide_up(jpeg.header.mcus_across, 2 * std::max(affordable, 1U));
  layout.segments_across = divide_up(jpeg.header.mcus_across, layout.segment_mcus);
  for (Scan& scan : jpeg.scans) {
    scan.first_entry = layout.entries;
    layout.entries += scan.mcus.height * layout.segments_across;
  }
}

}  // namespace

std::optional<ProgressiveJpeg> ProgressiveJpeg::parse(Bytes file) {
  FlJpegDefinitions defined{};
  FlJpegHeader header;
  uint32_t parameters = fl_jpeg_read_start(file.data(), file.size(), &defined, &header);
  if (parameters == 0 || !defined.progressive) return std::nullopt;
  // Every block has a DC code, which takes at least a bit. This keeps a small file from asking for
  // much time or memory.
  if (uint64_t{header.mcus_across} * header.mcus_down > 8 * file.size()) return std::nullopt;

  ProgressiveJpeg jpeg{file, header, EntropyData(file), {}, {}};
  jpeg.scans.reserve(12);
  ScanParser parser(file, defined, jpeg.header);
  const auto quantization = std::to_array(defined.quantization);
  while (parameters != 0 && jpeg.scans.size() < kMaxScans &&
         std::ranges::equal(defined.quantization, quantization)) {
    std::optional<Scan> scan = parser.parse(parameters);
    if (!scan) break;
    scan->restart_interval = header.restart_interval;
    scan->first_interval = jpeg.data.interval_ends().size();
    const int64_t intervals = header.restart_interval == 0
                                  ? 1
                                  : divide_up<int64_t>(scan->mcus.area(), header.restart_interval);
    const size_t end = jpeg.data.append_scan(header.scan, intervals);
    if (std::ssize(jpeg.data.interval_ends()) != scan->first_interval + intervals) break;
    jpeg.scans.push_back(std::move(*scan));
    if (starts_with(file, "\xFF\xD9", end)) {
      if (!parser.is_complete()) break;
      lay_out_index(jpeg);
      return jpeg;
    }
    parameters = fl_jpeg_read_segments(file.data(), end, &defined, &header);
  }
  return std::nullopt;
}

}  // namespace feedline::jpeg
