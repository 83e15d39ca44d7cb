#include <algorithm>

#include "executors/cuda/host/lowering/audio_origin.h"
#include "executors/cuda/host/lowering/audio_passes.h"
#include "executors/cuda/host/lowering/audio_tables.h"
#include "executors/cuda/host/lowering/lower.h"

namespace feedline::cuda {
namespace sound {
namespace {

using Kind = ValueStep::Kind;

/// The shapes of a step's input and output, and the part of each that is needed.
struct StepWindows {
  audio::Extents input;
  audio::Extents output;
  audio::Interval in_time;
  audio::Interval out_time;
};

/// Returns the part of an interval that lies within `window`, counted from the window's start.
Range within(audio::Interval stretch, audio::Interval window) {
  const auto offset = [&](int64_t at) {
    return static_cast<int>(std::clamp(at, window.begin, window.end) - window.begin);
  };
  return {offset(stretch.begin), offset(stretch.end)};
}

/// Turns steps into passes. Each pass is held back until the value steps that follow it are known,
/// since it applies them as it stores its output.
class PassBuilder {
 public:
  PassBuilder(GpuProgram& program, const Input& origin)
      : program_(program),
        in_(origin),
        lines_(origin.source.lines),
        length_(origin.source.length) {}

  void add(const audio::Slice& slice, const StepWindows& windows) {
    const int64_t begin = slice.time.begin + windows.out_time.begin;
    const int64_t length = windows.out_time.length();
    // The previous step already computes exactly this slice.
    if (windows.in_time == audio::Interval{begin, begin + length}) return;
    if (!in_.is_whole() && !pending_) pending_ = add_copy;
    add_pending_pass();
    // The needed input reaches every end of the clip that the slice crosses, so padding it is the
    // same as padding the clip.
    Source& source = in_.source;
    source.outside = slice.outside;
    source.fill = slice.fill;
    const int64_t shift = begin - windows.in_time.begin;
    const bool repeats =
        slice.outside == audio::PadMode::kWrap || slice.outside == audio::PadMode::kReflect;
    source.shift = static_cast<int>(repeats ? shift % source.period()
                                            : std::clamp<int64_t>(shift, -length, source.held));
    source.length = length_ = static_cast<int>(length);
  }

  void add(const audio::Resample& resample, const StepWindows& windows) {
    begin(windows, [&resample, windows](GpuProgram& program, const Input& in, const Output& out) {
      add_resample(program, in, out, resample, windows.in_time.begin, windows.out_time.begin);
    });
  }

  void add(const audio::Emphasis& emphasis, const StepWindows& windows) {
    begin(windows, [emphasis](GpuProgram& program, const Input& in, const Output& out) {
      add_emphasis(program, in, out, emphasis);
    });
  }

  void add(const audio::Spectrum& spectrum, const StepWindows& windows) {
    begin(windows, [&spectrum](GpuProgram& program, const Input& in, const Output& out) {
      add_spectrum(program, in, out, spectrum, nullptr);
    });
    pending_spectrum_ = &spectrum;
  }

  void add(const audio::Project& project, const StepWindows& windows) {
    if (pending_spectrum_ == nullptr || !steps_.empty()) {
      return begin(windows, [&project](GpuProgram& program, const Input& in, const Output& out) {
        add_project(program, in, out, project);
      });
    }
    const audio::Spectrum& spectrum = *std::exchange(pending_spectrum_, nullptr);
    pending_ = [&spectrum, &project](GpuProgram& program, const Input& in, const Output& out) {
      add_spectrum(program, in, out, spectrum, &project);
    };
    lines_ = static_cast<int>(windows.output.lines());
  }

  void add(const audio::Scale& scale, const StepWindows& /*windows*/) {
    add_step({.kind = Kind::kScale, .scale = scale});
  }

  void add(const audio::Logarithm& logarithm, const StepWindows& /*windows*/) {
    add_step({.kind = Kind::kLogarithm, .logarithm = logarithm});
  }

  void add(const audio::Noise& noise, const StepWindows& windows) {
    measure(windows, [&] { return add_noise_gains(program_, in_, noise); });
    add_step({.kind = Kind::kNoise,
              .noise = {noise.key, static_cast<int>(windows.out_time.begin),
                        static_cast<int>(windows.input.length)}});
  }

  void add(const audio::LimitRange& limit, const StepWindows& windows) {
    measure(windows, [&] { return add_lowest(program_, in_, limit); });
    add_step({.kind = Kind::kRaise, .fill = {}});
  }

  void add(const audio::Mask& mask, const StepWindows& windows) {
    if (!mask.fill) measure(windows, [&] { return add_mean(program_, in_); });
    const int64_t rows = windows.input.rows;
    for (const audio::Mask::Part& part : mask.parts) {
      const audio::Interval lines =
          part.plane == audio::Mask::kAllPlanes
              ? audio::Interval{0, lines_}
              : audio::Interval{part.plane * rows, (part.plane + 1) * rows};
      add_step(
          {.kind = mask.fill ? Kind::kFill : Kind::kFillWithMean,
           .fill = {within(part.time, windows.out_time), within(lines, {0, lines_}),
                    within(part.rows, {0, rows}), static_cast<int>(rows), mask.fill.value_or(0)}});
    }
  }

  void finish() {
    if (!pending_) pending_ = add_copy;
    store_in(program_.output());
  }

 private:
  using AddPass = std::function<void(GpuProgram&, const Input&, const Output&)>;

  void begin(const StepWindows& windows, AddPass pass) {
    add_pending_pass();
    pending_ = std::move(pass);
    lines_ = static_cast<int>(windows.output.lines());
    length_ = static_cast<int>(windows.out_time.length());
  }

  void add_step(const ValueStep& step) {
    if (!pending_) pending_ = add_copy;
    steps_.push_back(step);
  }

  /// Adds a pass that measures the whole input. The next pass reads only the part that is needed.
  template <typename AddMeasure>
  void measure(const StepWindows& windows, AddMeasure add_measure) {
    add_pending_pass();
    measured_ = add_measure();
    pending_ = add_copy;
    in_.source.shift += static_cast<int>(windows.out_time.begin);
    in_.source.length = length_ = static_cast<int>(windows.out_time.length());
  }

  /// Adds the pending pass, if any, so that `in_` is the result of all steps so far.
  void add_pending_pass() {
    if (!pending_) return;
    const Buffer values = program_.scratch(sizeof(float) * lines_ * length_);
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
    if (!steps_.empty()) out.steps = program_.input(std::exchange(steps_, {}));
    std::exchange(pending_, nullptr)(program_, in_, out);
    pending_spectrum_ = nullptr;
  }

  GpuProgram& program_;
  /// The input of the pending pass, or of the next one if none is pending.
  Input in_;
  AddPass pending_;
  /// Set if the pending pass is a spectrum that has no Project yet.
  const audio::Spectrum* pending_spectrum_ = nullptr;
  std::vector<ValueStep> steps_;
  std::optional<Buffer> measured_;
  /// The size of the result so far.
  int lines_;
  int length_;
};

/// A primitive need not have an `add`. The CPU computes any chain that has one without.
template <typename Kind>
concept HasPass = requires(PassBuilder& passes, const Kind& primitive, const StepWindows& windows) {
  passes.add(primitive, windows);
};

bool fits(const audio::Step& step) {
  const auto has_pass = []<typename Kind>(const Kind&) { return HasPass<Kind>; };
  if (!std::visit(has_pass, step.primitive)) return false;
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
  sound::PassBuilder passes(lowered.program, sound::add_origin(lowered.program, chain, windows[0]));
  for (size_t i = 0; i < steps.size(); ++i) {
    const audio::Step& step = steps[i];
    const sound::StepWindows step_windows{step.input, output_extents(step.primitive, step.input),
                                          windows[i], windows[i + 1]};
    const auto add = [&]<typename Kind>(const Kind& primitive) {
      if constexpr (sound::HasPass<Kind>) passes.add(primitive, step_windows);
    };
    std::visit(add, step.primitive);
  }
  passes.finish();
  return lowered;
}

}  // namespace feedline::cuda
