#include <algorithm>

#include "core/portable_math.h"
#include "ops/audio/audio_operator.h"

namespace feedline {
namespace {

constexpr double kLeastPower = 1e-10;

class TrimSilence final : public AudioOperator {
 public:
  explicit TrimSilence(const Args& args)
      : AudioOperator(args, Domain::kWaveform),
        threshold_(portable::from_decibels(-args.number("top_db", 1e-6, 1000))),
        frame_(args.integer("frame_length", 1, audio::kMaxValues)),
        hop_(args.integer("hop_length", 1, audio::kMaxValues)) {}

  Requirement requirement() const override { return Requirement::kValues; }

  bool is_deterministic() const override { return true; }

 private:
  bool moves_time() const override { return true; }

  void change_all(const Clips& clips, Context& context) const override {
    require_one_length(clips);
    for (const Clip& clip : clips) clip.lazy.fixed_size = false;
    if (context.shapes_only) return;
    audio::Chain& first = clips.front().chain;
    const Array values(DType::kFloat32, first.shape());
    context.backend.run(first, values);
    first = audio::Chain(values);
    const audio::Interval sound =
        find_sound(frame_powers(values, first.extents()), first.extents().length);
    for (const Clip& clip : clips) clip.chain.append(audio::Slice{sound});
  }

  // Returns each frame's mean power in its loudest channel. The frames are centred `hop_` apart.
  std::vector<double> frame_powers(const Array& values, const audio::Extents& extents) const {
    std::vector<double> powers(1 + (extents.length - frame_ % 2) / hop_, kLeastPower);
    std::vector<double> energy_before(extents.length + 1);
    for (int64_t line = 0; line < extents.lines(); ++line) {
      const float* wave = values.data<float>() + line * extents.length;
      for (int64_t i = 0; i < extents.length; ++i) {
        energy_before[i + 1] = energy_before[i] + double{wave[i]} * wave[i];
      }
      const auto before = [&](int64_t at) {
        return energy_before[std::clamp<int64_t>(at, 0, extents.length)];
      };
      for (int64_t i = 0; i < std::ssize(powers); ++i) {
        const int64_t start = i * hop_ - frame_ / 2;
        const double energy = before(start + frame_) - before(start);
        powers[i] = std::max(powers[i], energy / static_cast<double>(frame_));
      }
    }
    return powers;
  }

  // Returns the interval from the first to the last frame that is not silent. It is never empty,
  // because the loudest frame always counts.
  audio::Interval find_sound(const std::vector<double>& powers, int64_t length) const {
    const double loudest = std::ranges::max(powers);
    const auto is_sound = [&](double power) {
      return power == loudest || power > loudest * threshold_;
    };
    const int64_t first = std::ranges::find_if(powers, is_sound) - powers.begin();
    const int64_t end = powers.rend() - std::find_if(powers.rbegin(), powers.rend(), is_sound);
    return {std::min(first * hop_, length - 1), std::min(end * hop_, length)};
  }

  double threshold_;
  int64_t frame_;
  int64_t hop_;
};

const Registration kRegistration({
    .name = "TrimSilence",
    .doc = "Cuts the silence from both ends of a waveform. A clip that is all silence stays whole. "
           "If there are several audio fields, all are cut where the first one is.",
    .oracle = "`librosa.effects.trim`, exactly.",
    .parameters = {{"top_db", "float", 60.0,
                    "A frame is silent if it is this many decibels below the loudest."},
                   {"frame_length", "int", 2048, "How many values make a frame."},
                   {"hop_length", "int", 512, "How far apart frames are."},
                   field_parameter()},
    .create = create<TrimSilence>,
});

}  // namespace
}  // namespace feedline
