#include "core/fail.h"
#include "core/hash.h"
#include "core/permutation.h"
#include "order/samplers/algorithm.h"

namespace feedline {
namespace {

constexpr int64_t kMaxRepeats = 1 << 20;

// Random draws depend on the position, so each repeat is augmented differently with no extra work.
class RepeatedAugmentation final : public SamplerAlgorithm {
 public:
  explicit RepeatedAugmentation(const SamplerArgs& args) : SamplerAlgorithm(args) {
    args.allow({"num_repeats", "num_samples"});
    if (args.has("num_repeats")) repeats_ = args.integer("num_repeats", 1, kMaxRepeats);
    if (args.has("num_samples")) num_samples_ = args.integer("num_samples", 1);
  }

  FittedSampler fit(const Source& source) const override {
    const int64_t samples = source.size();
    if (num_samples_ && (*num_samples_ - 1) / repeats_ >= samples) {
      fail<ConfigError>(
          "RepeatedAugmentation: num_samples must be at most {}, which is {} repeats of {} "
          "samples, got {}",
          repeats_ * samples, repeats_, samples, *num_samples_);
    }
    const int64_t size = num_samples_.value_or(samples);
    const auto order = [samples, repeats = repeats_](int64_t seed, int64_t epoch) -> SampleAt {
      return [repeats, permutation = shuffled(samples, seed, epoch)](int64_t position) {
        return permutation[position / repeats];
      };
    };
    return {size, hash(std::vector{size, repeats_}), order, {.round_robin = true}};
  }

 private:
  int64_t repeats_ = 3;
  std::optional<int64_t> num_samples_;
};

const SamplerRegistration kRegistration("RepeatedAugmentation",
                                        create_sampler<RepeatedAugmentation>);

}  // namespace
}  // namespace feedline
