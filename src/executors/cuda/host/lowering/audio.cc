#include <algorithm>

#include "executors/cuda/host/lowering/audio_origin.h"
#include "executors/cuda/host/lowering/audio_passes.h"
#include "executors/cuda/host/lowering/audio_tables.h"
#include "executors/cuda/host/lowering/lower.h"

namespace feedline::cuda {
namespace sound {
namespace {

using Kind = ValueStep::Kind;

/// Where in the chain a primitive stands.
struct Place {
  audio::Extents input;
  audio::Extents output;
  /// What is needed of each.
  audio::Interval in_time;
  audio::Interval out_time;
};

/// The part of `stretch` within `window`, from its start.
Range within(audio::Interval stretch, audio::Interval window) {
  const auto place = [&](int64_t at) {
    return static_cast<int>(std::clamp(at, window.begin, window.end) - window.begin);
  };
  return {place(stretch.begin), place(stretch.end)};
}

/// Holds each pass back until the value steps after it are known, and so where it stores.
class Passes {
 public:
  Passes(Recipe& recipe, const Input& origin)
      : recipe_(recipe), in_(origin), lines_(origin.source.lines), length_(origin.source.length) {}

  void add(const audio::Slice& slice, const Place& place) {
    const int64_t begin = slice.time.begin + place.out_time.begin;
    const int64_t length = place.out_time.length();
    // Then the step before makes nothing else.
    if (place.in_time == audio::Interval{begin, begin + length}) return;
    if (!in_.is_whole() && !pending_) pending_ = add_copy;
    settle();
    // The needed stretch reaches any end of the clip that the slice passes, so it can stand for it.
    Source& source = in_.source;
    source.outside = slice.outside;
    source.fill = slice.fill;
    const int64_t shift = begin - place.in_time.begin;
    const bool repeats =
        slice.outside == audio::PadMode::kWrap || slice.outside == audio::PadMode::kReflect;
    source.shift = static_cast<int>(repeats ? shift % source.period()
                                            : std::clamp<int64_t>(shift, -length, source.held));
    source.length = length_ = static_cast<int>(length);
  }

  void add(const audio::Resample& resample, const Place& place) {
    begin(place, [&resample, place](Recipe& recipe, const Input& in, const Output& out) {
      add_resample(recipe, in, out, resample, place.in_time.begin, place.out_time.begin);
    });
  }

  void add(const audio::Emphasis& emphasis, const Place& place) {
    begin(place, [emphasis](Recipe& recipe, const Input& in, const Output& out) {
      add_emphasis(recipe, in, out, emphasis);
    });
  }

  void add(const audio::Spectrum& spectrum, const Place& place) {
    begin(place, [&spectrum](Recipe& recipe, const Input& in, const Output& out) {
      add_spectrum(recipe, in, out, spectrum, nullptr);
    });
    pending_spectrum_ = &spectrum;
  }

  void add(const audio::Project& project, const Place& place) {
    if (pending_spectrum_ == nullptr || !steps_.empty()) {
      return begin(place, [&project](Recipe& recipe, const Input& in, const Output& out) {
        add_project(recipe, in, out, project);
      });
    }
    const audio::Spectrum& spectrum = *std::exchange(pending_spectrum_, nullptr);
    pending_ = [&spectrum, &project](Recipe& recipe, const Input& in, const Output& out) {
      add_spectrum(recipe, in, out, spectrum, &project);
    };
    lines_ = static_cast<int>(place.output.lines());
  }

  void add(const audio::Scale& scale, const Place& /*place*/) {
    add_step({.kind = Kind::kScale, .scale = scale});
  }

  void add(const audio::Logarithm& logarithm, const Place& /*place*/) {
    add_step({.kind = Kind::kLogarithm, .logarithm = logarithm});
  }

  void add(const audio::Noise& noise, const Place& place) {
    measure(place, [&] { return add_noise_gains(recipe_, in_, noise); });
    add_step({.kind = Kind::kNoise,
              .noise = {noise.key, static_cast<int>(place.out_time.begin),
                        static_cast<int>(place.input.length)}});
  }

  void add(const audio::LimitRange& limit, const Place& place) {
    measure(place, [&] { return add_lowest(recipe_, in_, limit); });
    add_step({.kind = Kind::kRaise, .fill = {}});
  }

  void add(const audio::Mask& mask, const Place& place) {
    if (!mask.fill) measure(place, [&] { return add_mean(recipe_, in_); });
    const int64_t rows = place.input.rows;
    for (const audio::Mask::Part& part : mask.parts) {
      const audio::Interval lines =
          part.plane == audio::Mask::kAllPlanes
              ? audio::Interval{0, lines_}
              : audio::Interval{part.plane * rows, (part.plane + 1) * rows};
      add_step(
          {.kind = mask.fill ? Kind::kFill : Kind::kFillWithMean,
           .fill = {within(part.time, place.out_time), within(lines, {0, lines_}),
                    within(part.rows, {0, rows}), static_cast<int>(rows), mask.fill.value_or(0)}});
    }
  }

  void finish() {
    if (!pending_) pending_ = add_copy;
    store_in(recipe_.output());
  }

 private:
  using AddPass = std::function<void(Recipe&, const Input&, const Output&)>;

  void begin(const Place& place, AddPass pass) {
    settle();
    pending_ = std::move(pass);
    lines_ = static_cast<int>(place.output.lines());
    length_ = static_cast<int>(place.out_time.length());
  }

  void add_step(const ValueStep& step) {
    if (!pending_) pending_ = add_copy;
    steps_.push_back(step);
  }

  /// All of the input is measured, and the next pass takes only what is needed.
  template <typename AddMeasure>
  void measure(const Place& place, AddMeasure add_measure) {
    settle();
    measured_ = add_measure();
    pending_ = add_copy;
    in_.source.shift += static_cast<int>(place.out_time.begin);
    in_.source.length = length_ = static_cast<int>(place.out_time.length());
  }

  /// Makes `in_` the result of all that was added.
  void settle() {
    if (!pending_) return;
    const Buffer values = recipe_.scratch(sizeof(float) * lines_ * length_);
    store_in(values);
    in_ = Input::whole(values, lines_, length_);
  }

  void store_in(Buffer values) {
    Output out{values,
               lines_,
               length_,
               std::nullopt,
               static_cast<int>(steps_.size()),
               std::exchange(measured_, std::nullopt)};
    if (!steps_.empty()) out.steps = recipe_.input(std::exchange(steps_, {}));
    std::exchange(pending_, nullptr)(recipe_, in_, out);
    pending_spectrum_ = nullptr;
  }

  Recipe& recipe_;
  /// What the pending pass reads, or the next one.
  Input in_;
  AddPass pending_;
  /// Set if the pending pass is this, and has no Project yet.
  const audio::Spectrum* pending_spectrum_ = nullptr;
  std::vector<ValueStep> steps_;
  std::optional<Buffer> measured_;
  /// Of the result so far.
  int lines_;
  int length_;
};

bool fits(const audio::Step& step) {
  const auto* spectrum = std::get_if<audio::Spectrum>(&step.primitive);
  return spectrum == nullptr || table_for(*spectrum).fits();
}

}  // namespace
}  // namespace sound

std::optional<Lowered> lower(const audio::Chain& chain) {
  const std::vector<audio::Interval> windows = chain.windows();
  const std::vector<audio::Step>& steps = chain.steps();
  if (!std::ranges::all_of(steps, sound::fits)) return std::nullopt;
  Lowered lowered;
  sound::Passes passes(lowered.recipe, sound::add_origin(lowered.recipe, chain, windows[0]));
  for (size_t i = 0; i < steps.size(); ++i) {
    const audio::Step& step = steps[i];
    const sound::Place place{step.input, output_extents(step.primitive, step.input), windows[i],
                             windows[i + 1]};
    std::visit([&](const auto& primitive) { passes.add(primitive, place); }, step.primitive);
  }
  passes.finish();
  return lowered;
}

}  // namespace feedline::cuda
