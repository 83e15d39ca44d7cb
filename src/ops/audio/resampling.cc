// The operators that change the sample rate or the speed.

#include "ops/audio/resampling.h"

#include <numeric>

#include "core/fail.h"
#include "ops/audio/audio_operator.h"

namespace feedline {

namespace {

audio::Resample set_rates(audio::Resample filter, int64_t from, int64_t to) {
  filter.from = from / std::gcd(from, to);
  filter.to = to / std::gcd(from, to);
  return filter;
}

bool fits(const audio::Resample& filter) {
  return filter.to * filter.taps() <= audio::kMaxResampleWeights;
}

}  // namespace

void append_resampling(audio::Chain& chain, int64_t from, int64_t to, audio::Resample filter) {
  if (from == to) return;
  filter = set_rates(filter, from, to);
  if (!fits(filter)) {
    fail<DataError>(
        "resampling from {} to {} Hz takes a filter of {} weights, over the limit of {}; choose "
        "rates with a larger common factor",
        from, to, filter.to * filter.taps(), audio::kMaxResampleWeights);
  }
  chain.append(filter);
}

namespace {

constexpr double kDefaultBeta = 14.769656459379492;
constexpr double kMaxSpeed = 16;

class ResampleAudio final : public AudioOperator {
 public:
  explicit ResampleAudio(const Args& args)
      : AudioOperator(args, Domain::kWaveform),
        from_(args.has("orig_freq") ? read_sample_rate(args, "orig_freq") : 0),
        to_(read_sample_rate(args, "new_freq")),
        filter_{.zero_crossings = static_cast<int>(args.integer("lowpass_filter_width", 1, 1024)),
                .rolloff = args.number("rolloff", 0.01, 1)} {
    const double beta = args.has("beta") ? args.number("beta", 0, 100) : kDefaultBeta;
    if (args.choice<bool>("resampling_method",
                          {{"sinc_interp_hann", false}, {"sinc_interp_kaiser", true}})) {
      filter_.beta = beta;
    }
  }

  Requirement requirement() const override { return Requirement::kFilters; }

  bool is_deterministic() const override { return true; }

 private:
  bool moves_time() const override { return true; }

  void change(const Clip& clip, Random& /*random*/) const override {
    LazyField& lazy = clip.lazy;
    if (from_ != 0) require_rate(clip, from_, "orig_freq");
    if (from_ == 0 && !lazy.signal.fixed_rate) lazy.fixed_size = false;
    append_resampling(clip.chain, from_ != 0 ? from_ : known_rate(clip, "pass orig_freq"), to_,
                      filter_);
    lazy.signal = {Domain::kWaveform, to_, true};
  }

  int from_;
  int to_;
  audio::Resample filter_;
};

class SpeedChange final : public AudioOperator {
 public:
  explicit SpeedChange(const Args& args)
      : AudioOperator(args, Domain::kWaveform), rate_(read_sample_rate(args, "orig_freq")) {
    const char* argument = args.values().find("factors") != nullptr ? "factors" : "factor";
    const std::vector<double> factors = args.owner() == "Speed"
                                            ? std::vector{args.number(argument, 0, kMaxSpeed)}
                                            : args.numbers(argument);
    for (const double factor : factors) {
      if (!(factor >= 1 / kMaxSpeed && factor <= kMaxSpeed) || factor * rate_ < 1) break;
      faster_rates_.push_back(static_cast<int64_t>(factor * rate_));
    }
    if (factors.empty() || faster_rates_.size() != factors.size()) {
      args.reject(argument, fmt::format("from 1/{0} to {0}", kMaxSpeed));
    }
    for (const int64_t faster : faster_rates_) {
      if (!fits(set_rates({}, faster, rate_))) args.reject(argument, "given with fewer digits");
    }
  }

  Requirement requirement() const override { return Requirement::kFilters; }

  bool is_deterministic() const override { return faster_rates_.size() == 1; }

 private:
  bool moves_time() const override { return true; }

  void change(const Clip& clip, Random& random) const override {
    require_rate(clip, rate_, "orig_freq");
    append_resampling(clip.chain, faster_rates_[random.below(std::ssize(faster_rates_))], rate_);
    if (faster_rates_.size() > 1) clip.lazy.fixed_size = false;
  }

  int rate_;
  /// The clip is treated as if it had one of these rates, and is resampled to its real rate.
  std::vector<int64_t> faster_rates_;
};

const Registration kResample({
    .name = "Resample",
    .doc = "Changes a waveform's sample rate, with a windowed sinc filter.",
    .oracle = "torchaudio's result in float64, to within 1e-5 of the peak.",
    .parameters =
        {{"orig_freq", "int | None", Value(),
          "The sample rate that every clip must have. By default, each clip's own rate is used."},
         {"new_freq", "int", 16000, "The sample rate of the result."},
         {"resampling_method", "str", "sinc_interp_hann",
          R"(The window: "sinc_interp_hann" or "sinc_interp_kaiser".)"},
         {"lowpass_filter_width", "int", 6,
          "The filter's number of zero crossings on each side. More make it sharper and slower."},
         {"rolloff", "float", 0.99,
          "The filter's cutoff, as a fraction of half the lower of the two rates."},
         {"beta", "float | None", Value(),
          "The Kaiser window's shape parameter. By default 14.77."},
         field_parameter()},
    .create = create<ResampleAudio>,
});

const Registration kSpeed({
    .name = "Speed",
    .doc = "Plays a waveform faster or slower, which changes its pitch too.",
    .oracle = "torchaudio, with the tolerance of `Resample`.",
    .parameters = {{"orig_freq", "int", kRequired, "The clips' sample rate."},
                   {"factor", "float", kRequired, "The change of speed. Above 1 is faster."},
                   field_parameter()},
    .create = create<SpeedChange>,
});

const Registration kSpeedPerturbation({
    .name = "SpeedPerturbation",
    .doc = "Applies `Speed` with a factor that is drawn uniformly from a list.",
    .oracle = "torchaudio for the same factor, with the tolerance of `Resample`.",
    .parameters = {{"orig_freq", "int", kRequired, "The clips' sample rate."},
                   {"factors", "Sequence[float]", kRequired,
                    "The factors to draw from, such as (0.9, 1.0, 1.1)."},
                   field_parameter()},
    .create = create<SpeedChange>,
});

}  // namespace
}  // namespace feedline
