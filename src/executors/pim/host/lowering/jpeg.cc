#include "executors/pim/host/lowering/jpeg.h"

#include "codecs/image/jpeg/window.h"
#include "executors/pim/dpu/parameters/jpeg.h"
#include "executors/pim/host/lowering/resample.h"

namespace feedline::pim {
namespace {

struct Decoding {
  FlJpegWindow window;
  int64_t samples_bytes;
  int64_t predicted_cycles;
};

int64_t predict_cycles(const PackedJpeg& jpeg, Rect mcus, Size window) {
  const FlJpegHeader& header = jpeg.header();
  const int64_t all_mcus = int64_t{header.mcus_across} * header.mcus_down;
  const int64_t decoded = mcus.size().area();
  const int64_t passed = int64_t{mcus.y.length()} * (mcus.x.begin % jpeg.layout().segment_mcus);
  const int64_t scan_bytes = header.file_bytes - header.scan;
  const int64_t for_a_pixel = header.component_count == 1 ? 1 : header.mcu_blocks == 3 ? 25 : 45;
  return 200'000 + scan_bytes * (80 * decoded + 40 * passed) / all_mcus +
         1000 * decoded * header.mcu_blocks + for_a_pixel * window.area();
}

Decoding plan_decoding(const PackedJpeg& jpeg, Rect window) {
  const FlJpegHeader& header = jpeg.header();
  const auto [mcus, pixels, chroma] = jpeg::mcu_window(header, window);
  Decoding decoding{
      .window = {.entries = jpeg.entries_offset(),
                 .scan = jpeg.scan_offset(),
                 .mcus_across = static_cast<uint16_t>(header.mcus_across),
                 .segments_across = static_cast<uint16_t>(jpeg.layout().segments_across),
                 .segment_mcus = static_cast<uint16_t>(jpeg.layout().segment_mcus),
                 .restart_interval = static_cast<uint16_t>(header.restart_interval),
                 .tile_mcus = static_cast<uint8_t>(FL_JPEG_TILE_BLOCKS / header.mcu_blocks),
                 .narrow_quantizers = jpeg.has_narrow_quantizers(),
                 .components = static_cast<uint8_t>(header.component_count),
                 .copies = 1,
                 .mcu_rows = to_dpu(mcus.y),
                 .mcu_columns = to_dpu(mcus.x),
                 .y = to_dpu(pixels.y),
                 .x = to_dpu(pixels.x),
                 .chroma = chroma},
      .samples_bytes = 0,
      .predicted_cycles = predict_cycles(jpeg, mcus, window.size())};
  for (uint32_t c = 0; c < header.component_count; ++c) {
    const FlJpegComponent& part = header.components[c];
    const Size size{8 * part.blocks_down * mcus.y.length(),
                    8 * part.blocks_across * mcus.x.length()};
    decoding.window.samples[c] = {static_cast<uint32_t>(decoding.samples_bytes),
                                  static_cast<uint32_t>(size.width), part.blocks_across,
                                  part.blocks_down};
    decoding.samples_bytes += size.area();
  }
  return decoding;
}

}  // namespace

Pass decode_pass(const PackedJpeg& jpeg, Rect window, int channels) {
  Decoding decoding = plan_decoding(jpeg, window);
  decoding.window.copies = channels / decoding.window.components;
  const int64_t output_bytes = image_bytes(window.size(), channels);
  return {.program = "jpeg",
          .parameters = to_parameters(decoding.window),
          .scratch_bytes = decoding.samples_bytes,
          .output_bytes = output_bytes,
          .predicted_cycles = decoding.predicted_cycles + 2 * output_bytes};
}

std::optional<Pass> decode_and_resample_pass(const PackedJpeg& jpeg, Rect window,
                                             const PlannedStep& step, bool flip_y, bool flip_x) {
  // A gray image is resampled once, however many output planes it fills.
  PlannedStep own = step;
  own.input_channels = static_cast<int>(jpeg.header().component_count);
  const auto resampling = plan_resampling(own, flip_y, flip_x, sizeof(FlJpegResample));
  if (!resampling) return std::nullopt;
  const Decoding decoding = plan_decoding(jpeg, window);
  FlJpegResample parameters{decoding.window, resampling->parameters};
  parameters.resample.narrowed = decoding.samples_bytes;
  parameters.resample.copies = step.input_channels / own.input_channels;
  Pass pass{.program = "jpeg_resample",
            .parameters = to_parameters(parameters),
            .scratch_bytes = decoding.samples_bytes + resampling->narrowed_bytes,
            .output_bytes = image_bytes(step.output_window.size(), step.input_channels),
            .predicted_cycles = decoding.predicted_cycles + resampling->predicted_cycles};
  append_bytes(pass.parameters, resampling->tables.data(), resampling->tables.size());
  return pass;
}

}  // namespace feedline::pim
