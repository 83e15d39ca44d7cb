#include "backends/cpu/audio/fft_plan.h"

#include "core/portable_math.h"

namespace feedline::cpu {
namespace {

// exp(-2 pi i * part / whole)
FftPlan::Turn turn(int64_t part, int64_t whole) {
  const double half_turns = -2.0 * static_cast<double>(part) / static_cast<double>(whole);
  return {static_cast<float>(portable::sin_pi(half_turns + 0.5)),
          static_cast<float>(portable::sin_pi(half_turns))};
}

// Factors `points` into radices. The largest come last, where a stage needs no twiddles.
std::vector<int64_t> radices(int64_t points) {
  std::vector<int64_t> found;
  for (; points % 4 == 0; points /= 4) found.push_back(4);
  for (int64_t radix = 2; points > 1; ++radix) {
    for (; points % radix == 0; points /= radix) {
      found.insert(radix == 2 ? found.begin() : found.end(), radix);
    }
  }
  return found;
}

}  // namespace

FftPlan::FftPlan(int64_t real_values) : size(real_values), points(size % 2 == 0 ? size / 2 : size) {
  int64_t block = points;
  for (const int64_t radix : radices(points)) {
    Stage stage{radix, block / radix};
    for (int64_t point = 0; point < stage.span; ++point) {
      for (int64_t k = 1; k < radix; ++k) stage.twiddles.push_back(turn(point * k, block));
    }
    for (int64_t k = 0; k < radix; ++k) stage.roots.push_back(turn(k, radix));
    block = stage.span;
    stages.push_back(std::move(stage));
  }
  for (int64_t frequency = 0; frequency < points; ++frequency) {
    int64_t place = 0;
    int64_t digits = frequency;
    for (const Stage& stage : stages) {
      place += digits % stage.radix * stage.span;
      digits /= stage.radix;
    }
    places.push_back(static_cast<int32_t>(place));
  }
  for (int64_t k = 0; k <= points / 2; ++k) unpacking.push_back(turn(k, size));
}

}  // namespace feedline::cpu
