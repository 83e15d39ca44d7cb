#include "executors/pim/dpu/parameters/warp.h"

#include <algorithm>
#include <cstdlib>

#include "core/element.h"
#include "executors/pim/host/lowering/windows.h"
#include "plan/warp_map.h"

namespace feedline::pim {
namespace {

static_assert(FL_WARP_BITS == WarpAxis::kBits);

/// Returns whether the terms, their sums and the differences of those sums all fit 32 bits.
bool fits(const WarpAxis& axis, Rect out) {
  const int64_t rows =
      std::max(std::abs(axis.row_term(out.y.begin)), std::abs(axis.row_term(out.y.end - 1)));
  return rows + std::abs(axis.column_term(out.x.end - 1)) < 1 << 30;
}

/// Returns the most input pixels that one tile can read along an axis.
int64_t most_read(const WarpAxis& axis, Size tile, int taps) {
  // The rounding of terms can make another tile's distances longer than the first's, by one each.
  const int64_t distance = std::abs(axis.row_term(tile.height - 1) - axis.row_term(0)) +
                           std::abs(axis.column_term(tile.width - 1)) + 2;
  return std::min<int64_t>(distance, axis.highest() - axis.lowest()) / WarpAxis::kOne + 1 + taps;
}

/// Returns the largest tile whose patch of input fits the DPU's buffer, if there is one.
std::optional<Size> choose_tile(const WarpAxis& down, const WarpAxis& across, int taps) {
  constexpr int kSide = FL_WARP_TILE;
  for (const Size tile : {Size{kSide, kSide}, {8, kSide}, {8, 8}, {4, 8}, {2, 8}, {1, 8}}) {
    // A patch begins at a multiple of 8. At an edge it holds up to 3 columns on either side.
    const int64_t pitch = row_pitch(std::max<int64_t>(most_read(across, tile, taps), 9) + 7);
    if (pitch <= UINT8_MAX && pitch * most_read(down, tile, taps) <= FL_WARP_PATCH_BYTES) {
      return tile;
    }
  }
  return std::nullopt;
}

std::vector<FlPoint> terms_of(const WarpAxis& down, const WarpAxis& across, Rect out) {
  std::vector<FlPoint> terms;
  const auto add = [&](int64_t y, int64_t x) {
    terms.push_back({static_cast<int32_t>(y), static_cast<int32_t>(x)});
  };
  for (int y = out.y.begin; y < out.y.end; ++y) add(down.row_term(y), across.row_term(y));
  for (int x = out.x.begin; x < out.x.end; ++x) add(down.column_term(x), across.column_term(x));
  return terms;
}

bool lower_warp(const Warp& warp, const PlannedStep& step, Passes& passes) {
  const auto down = WarpAxis::down(warp, step.input_size);
  const auto across = WarpAxis::across(warp, step.input_size);
  const Rect out = step.output_window;
  if (!down.is_affine() || !fits(down, out) || !fits(across, out)) return false;
  int taps = warp.filter == Filter::kBicubic ? 4 : 2;
  if (warp.filter == Filter::kNearest) taps = 1;
  const auto tile = choose_tile(down, across, taps);
  if (!tile) return false;

  FlWarp parameters{.windows = windows_of(step),
                    .y = {down.lowest(), down.highest()},
                    .x = {across.lowest(), across.highest()},
                    .tile_height = tile->height,
                    .tile_width = tile->width,
                    .taps = static_cast<uint16_t>(taps),
                    .border = static_cast<uint16_t>(warp.border)};
  for (int c = 0; c < step.input_channels; ++c) {
    store_element(parameters.fill, DType::kUint8, c, fill_of(warp.fill, c));
  }
  Pass pass = image_pass("warp", parameters, step, step.input_channels, 8 + 15 * taps * taps);
  const std::vector<FlPoint> terms = terms_of(down, across, out);
  append_bytes(pass.parameters, terms.data(), terms.size() * sizeof(FlPoint));
  passes.push_back(std::move(pass));
  return true;
}

const Lowering<Warp, lower_warp> kRegistration;

}  // namespace
}  // namespace feedline::pim
