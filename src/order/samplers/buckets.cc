#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/fail.h"
#include "core/hash.h"
#include "core/permutation.h"
#include "order/samplers/per_sample.h"

namespace feedline {
namespace {

// The number of buckets is limited because a state has a counter for each.
constexpr int kMaxBuckets = 1024;
constexpr int kMaxAutomaticBuckets = 64;
// Boundaries are chosen from this many samples.
constexpr int64_t kSurveyed = 1 << 16;

// The powers of 2 from -1 to 1 in thirds, as in torchvision's detection recipes.
const std::vector<double> kAspectRatios{
    0.5, 0.6299605249474366, 0.7937005259840998, 1, 1.2599210498948732, 1.5874010519681994, 2};

// Returns what a sample is bucketed by: its length, or its width divided by its height.
double key_of(const SampleValues& sizes, int64_t i) {
  return sizes.width() == 1 ? sizes.at(i) : sizes.at(i, 1) / sizes.at(i, 0);
}

// Returns a sorted sample of the keys. It includes the largest, which decides a bucket's padding.
std::vector<double> survey(const SampleValues& sizes) {
  const Permutation chosen = shuffled(sizes.size(), 0, 0);
  std::vector<double> keys(std::min(sizes.size(), kSurveyed));
  for (int64_t i = 0; i < std::ssize(keys); ++i) keys[i] = key_of(sizes, chosen[i]);
  std::ranges::sort(keys);
  for_each_index(sizes.size(),
                 [&](int64_t i) { keys.back() = std::max(keys.back(), key_of(sizes, i)); });
  return keys;
}

// Returns a boundary for each distinct key, if there are enough buckets. A survey would miss the
// rare keys.
std::optional<std::vector<double>> separate_all(const SampleValues& sizes, size_t count) {
  std::set<double> keys;
  for_each_index(sizes.size(), [&](int64_t i) {
    if (keys.size() <= count) keys.insert(key_of(sizes, i));
  });
  if (keys.size() > count) return std::nullopt;
  return std::vector(keys.begin(), keys.end());
}

// Repeatedly adds the boundary that saves the most padding. Quantiles would do worse on a long
// tail, and on values that many samples have in common.
std::vector<double> choose_boundaries(const SampleValues& sizes, std::optional<int> count) {
  const std::vector<double> keys = survey(sizes);
  // Each bucket ends in an incomplete batch, which a large source affords more easily.
  const double worthwhile = count ? 0
                                  : std::accumulate(keys.begin(), keys.end(), 0.0) /
                                        (2 * std::sqrt(static_cast<double>(sizes.size()) + 1));
  std::vector<int64_t> cuts{0, std::ssize(keys)};
  while (std::ssize(cuts) <= count.value_or(kMaxAutomaticBuckets)) {
    double most = worthwhile;
    int64_t best = 0;
    for (size_t part = 1; part < cuts.size(); ++part) {
      const int64_t first = cuts[part - 1];
      for (int64_t cut = first + 1; cut < cuts[part]; ++cut) {
        const double saved = (keys[cuts[part] - 1] - keys[cut - 1]) * (cut - first);
        if (keys[cut - 1] < keys[cut] && saved > most) std::tie(most, best) = std::pair(saved, cut);
      }
    }
    if (best == 0) break;
    cuts.insert(std::ranges::upper_bound(cuts, best), best);
  }
  std::vector<double> boundaries;
  for (size_t i = 1; i + 1 < cuts.size(); ++i) boundaries.push_back(keys[cuts[i]]);
  return boundaries;
}

struct Group {
  std::vector<TableIndex> members;
  // The largest height and width among the members. A length counts as having a width of 1.
  double height = 0;
  double width = 1;
};

using Groups = std::vector<Group>;

Groups group(const SampleValues& sizes, const std::vector<double>& boundaries) {
  Groups groups(boundaries.size() + 1);
  for_each_index(sizes.size(), [&](int64_t i) {
    Group& group =
        groups[std::ranges::upper_bound(boundaries, key_of(sizes, i)) - boundaries.begin()];
    group.members.push_back(i);
    group.height = std::max(group.height, sizes.at(i));
    if (sizes.width() == 2) group.width = std::max(group.width, sizes.at(i, 1));
  });
  std::erase_if(groups, [](const Group& group) { return group.members.empty(); });
  for (Group& group : groups) group.members.shrink_to_fit();
  return groups;
}

// Orders the buckets one after another, each shuffled by itself. `BucketSteps` mixes their batches.
SampleAt order_of(const std::shared_ptr<const Groups>& groups, std::optional<int64_t> seed,
                  int64_t epoch) {
  std::vector<int64_t> firsts{0};
  std::vector<Permutation> permutations;
  for (const Group& group : *groups) {
    const int64_t size = std::ssize(group.members);
    if (seed) permutations.emplace_back(size, Random(*seed, hash("Buckets"), epoch, firsts.back()));
    firsts.push_back(firsts.back() + size);
  }
  return [=](int64_t position) {
    const auto bucket = std::ranges::upper_bound(firsts, position) - firsts.begin() - 1;
    const int64_t place = position - firsts[bucket];
    return (*groups)[bucket].members[permutations.empty() ? place : permutations[bucket][place]];
  };
}

class Buckets final : public SamplerAlgorithm {
 public:
  explicit Buckets(const SamplerArgs& args)
      : SamplerAlgorithm(args), sizes_(args, "by", PerSample::Holds::kSizes, "size") {
    args.allow({"by", "boundaries", "num_buckets", "budget", "shuffle"});
    if (args.has("boundaries")) {
      const std::vector<double>& given = boundaries_.emplace(args.numbers("boundaries"));
      if (given.size() >= kMaxBuckets ||
          std::ranges::adjacent_find(given, std::greater_equal()) != given.end()) {
        args.reject("boundaries", fmt::format("fewer than {} rising numbers", kMaxBuckets));
      }
    }
    if (args.has("num_buckets")) {
      if (boundaries_) throw ConfigError("Buckets: give boundaries or num_buckets, not both");
      count_ = args.integer("num_buckets", 1, kMaxBuckets);
    }
    if (args.has("budget")) {
      const Value& budget = args["budget"];
      if (!budget.is_number() || !std::isfinite(budget.as_number()) || budget.as_number() <= 0) {
        args.reject("budget", "a positive number");
      }
      budget_ = budget.as_number();
    }
    if (args.has("shuffle")) shuffle_ = args.boolean("shuffle");
  }

  bool shuffles() const override { return shuffle_; }

  FittedSampler fit(const Source& source) const override {
    const SampleValues sizes = sizes_.read(source);
    check_budget(sizes, source);
    const auto groups = std::make_shared<const Groups>(group(sizes, boundaries_for(sizes)));
    const auto order = [groups, shuffle = shuffle_](int64_t seed, int64_t epoch) {
      return order_of(groups, shuffle ? std::optional(seed) : std::nullopt, epoch);
    };

    // The budget is left out of the fingerprint. Like the batch size, it may change on resuming.
    FittedSampler sampling{
        .fingerprint = shuffle_ ? 1U : 0U, .order = order, .batching = {.mixed = shuffle_}};
    for (const Group& group : *groups) {
      const int64_t size = std::ssize(group.members);
      sampling.batching.buckets.push_back({{sampling.size, size}, batch_limit(group)});
      sampling.size += size;
      sampling.fingerprint =
          hash({reinterpret_cast<const char*>(group.members.data()), size * sizeof(TableIndex)},
               sampling.fingerprint);
    }
    return sampling;
  }

 private:
  std::vector<double> boundaries_for(const SampleValues& sizes) const {
    if (boundaries_) return *boundaries_;
    if (const auto keys = count_ ? separate_all(sizes, *count_) : std::nullopt) return *keys;
    return sizes.width() == 2 && !count_ ? kAspectRatios : choose_boundaries(sizes, count_);
  }

  void check_budget(const SampleValues& sizes, const Source& source) const {
    if (!budget_) return;
    for_each_index(sizes.size(), [&, budget = *budget_](int64_t i) {
      const double cost = sizes.width() == 1 ? sizes.at(i) : sizes.at(i) * sizes.at(i, 1);
      if (cost <= budget) return;
      fail<ConfigError>(
          "Buckets: {} alone takes {}, which is over the budget of {}; raise it, or leave such "
          "samples out with Subset",
          source.name(i), cost, budget);
    });
  }

  int64_t batch_limit(const Group& group) const {
    if (!budget_ || group.height == 0) return INT64_MAX;
    // The tallest image and the widest may each fit alone, but not padded to each other.
    return static_cast<int64_t>(std::clamp(*budget_ / (group.height * group.width), 1.0, 0x1p53));
  }

  PerSample sizes_;
  std::optional<std::vector<double>> boundaries_;
  std::optional<int> count_;
  std::optional<double> budget_;
  bool shuffle_ = true;
};

const SamplerRegistration kRegistration("Buckets", create_sampler<Buckets>);

}  // namespace
}  // namespace feedline
