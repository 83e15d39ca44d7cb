#include "order/state.h"

#include <algorithm>
#include <numeric>

#include "core/args.h"
#include "core/fail.h"
#include "order/streams/stream_position.h"

namespace feedline {
namespace {

constexpr int kStateVersion = 1;

// Hashes are stored as text, because JSON readers round large integers.
std::string hex(uint64_t number) { return fmt::format("{:016x}", number); }

std::vector<int64_t> read_bucket_counts(const Args& saved, const std::vector<Bucket>& buckets,
                                        int64_t position) {
  std::vector<int64_t> counts = saved.integers("buckets");
  const auto fits = [](int64_t count, const Bucket& bucket) {
    return count >= 0 && count <= bucket.positions.size;
  };
  if (!std::ranges::equal(counts, buckets, fits) ||
      std::accumulate(counts.begin(), counts.end(), int64_t{0}) != position) {
    saved.reject("buckets", fmt::format("{} counts that add up to the position", buckets.size()));
  }
  return counts;
}

LoaderState load_one(const Value& state, const Source& source, const Settings& settings,
                     EpochOrders& orders) {
  const Args saved("load_state_dict", state);
  if (!saved.has("version") && !saved.has("position")) {
    fail<ConfigError>(
        "load_state_dict: this is not a loader's state; give what state_dict() returned, got {}",
        brief(state));
  }
  if (saved.integer("version", 1) > kStateVersion) {
    fail<ConfigError>("load_state_dict: the state has version {}; upgrade feedline to read it",
                      saved["version"].as_int());
  }
  if (saved.integer("stream_version", 1) != kStreamVersion) {
    fail<ConfigError>(
        "load_state_dict: the state has stream version {} and this feedline has {}, so the batches "
        "would differ; upgrade feedline",
        saved["stream_version"].as_int(), kStreamVersion);
  }
  Progress progress{saved.integer("epoch", 0, kMaxEpoch), saved.integer("position", 0)};
  const auto refuse = [&](const std::string& difference) {
    fail<ConfigError>("load_state_dict: {}. To go on regardless, call set_epoch({}) instead",
                      difference, progress.epoch);
  };
  const Stream* stream = as_stream(source);
  if (saved.has("source_size") == (stream != nullptr)) {
    refuse(stream != nullptr ? "the state is from a numbered source, but the loader has a stream"
                             : "the state is from a stream, but the loader has a numbered source");
  }
  if (stream == nullptr && saved.integer("source_size", 0) != source.size()) {
    refuse(fmt::format("the state is from another source, with {} samples and not {}",
                       saved["source_size"].as_int(), source.size()));
  }
  const std::optional<uint64_t> fine = source.fine_fingerprint();
  if (saved.text("source") != hex(source.fingerprint()) ||
      (fine && saved.has("source_items") && saved.text("source_items") != hex(*fine))) {
    refuse(stream != nullptr
               ? "the state is from a stream of other shards"
               : "the state is from another source, of the same size but with other samples");
  }
  const int64_t seed = saved.integer("seed", 0);
  if (settings.seed && seed != settings.seed) {
    refuse(fmt::format("the state has seed={} but the loader has seed={}", seed, *settings.seed));
  }
  if (saved.text("order") != order_kind(settings)) {
    refuse(fmt::format(R"(the state's order is "{}" but the loader's is "{}")", saved.text("order"),
                       order_kind(settings)));
  }
  if (saved.has("epoch_size") != settings.epoch_size.has_value()) {
    refuse(fmt::format("the state is from a loader {} epoch_size",
                       settings.epoch_size ? "without" : "with"));
  }
  if (const auto& sampling = orders.sampling();
      sampling && saved.text("sampler") != hex(sampling->fingerprint)) {
    refuse(settings.sampler_object
               ? fmt::format("the state is from a {} sampler with other arguments",
                             order_kind(settings))
               : "the state is from a loader with other weights or another epoch_size");
  }
  if (stream != nullptr && saved.has("stream")) {
    progress.stream = std::make_shared<const StreamPosition>(
        load_position(saved["stream"], *stream, settings.epoch_size.has_value()));
  }
  if (progress.position > 0 && (stream == nullptr || settings.epoch_size)) {
    const auto order = orders.of(progress.epoch);
    if (order_kind(settings) == "sampler" && saved.text("sampler") != hex(order->fingerprint())) {
      refuse("the sampler gives another order than when the state was saved");
    }
    if (settings.epoch_size && progress.position >= order->size()) {
      refuse(fmt::format("the state is at sample {} of its epoch, but the loader has epoch_size={}",
                         progress.position, order->size()));
    }
    saved.integer("position", 0, order->size() - 1);
    if (const auto& buckets = order->batching().buckets; !buckets.empty()) {
      progress.by_bucket = read_bucket_counts(saved, buckets, progress.position);
    }
  }
  return {{progress, saved.has("abandoned_after") ? saved.integer("abandoned_after", 1) : 0}, seed};
}

StreamPosition position_of_rank(std::vector<StreamPosition> ranks, World world,
                                const Stream& stream, std::optional<uint64_t> seed) {
  if (ranks.size() == 1 && ranks.front().world == world) return ranks.front();
  std::ranges::sort(ranks, {}, &StreamPosition::world);
  const int size = ranks.front().world.size;
  std::vector<int> numbers;
  bool are_all = std::ssize(ranks) == size;
  for (const StreamPosition& rank : ranks) {
    are_all = are_all && rank.world == World{static_cast<int>(numbers.size()), size};
    numbers.push_back(rank.world.rank);
  }
  if (!are_all) {
    fail<ConfigError>(
        "load_state_dict: each rank of a stream has a state of its own. This is rank {} of {}, and "
        "got the states of the ranks {} of {}; give it its own, or a list of all {} states",
        world.rank, world.size, brief(to_list(numbers)), size, size);
  }
  return reshard(ranks, world, stream, seed);
}

}  // namespace

std::string order_kind(const Settings& settings) {
  if (settings.sampler_object) return settings.sampler_object->implementation().type();
  if (settings.sampler || settings.sampler_function) return "sampler";
  return settings.shuffle ? "shuffle" : "sequential";
}

Value save_state(const LoaderState& saved, const Source& source, const Settings& settings,
                 EpochOrders& orders) {
  const auto& [progress, abandoned_after] = saved.position;
  Dict state{{"version", kStateVersion},
             {"stream_version", kStreamVersion},
             {"epoch", progress.epoch},
             {"position", progress.position},
             {"seed", saved.seed},
             {"order", order_kind(settings)},
             {"source", hex(source.fingerprint())}};
  if (as_stream(source) == nullptr) state.emplace_back("source_size", source.size());
  if (settings.epoch_size) state.emplace_back("epoch_size", *settings.epoch_size);
  if (const auto fine = source.fine_fingerprint()) state.emplace_back("source_items", hex(*fine));
  // After the last epoch, a sampler may have no order to give.
  if (order_kind(settings) == "sampler" && progress.position > 0) {
    state.emplace_back("sampler", hex(orders.of(progress.epoch)->fingerprint()));
  }
  if (const auto& sampling = orders.sampling()) {
    state.emplace_back("sampler", hex(sampling->fingerprint));
  }
  if (!progress.by_bucket.empty()) state.emplace_back("buckets", to_list(progress.by_bucket));
  if (abandoned_after > 0) state.emplace_back("abandoned_after", abandoned_after);
  if (progress.stream) state.emplace_back("stream", save_position(*progress.stream));
  return state;
}

LoaderState load_state(const Value& state, const Source& source, const Settings& settings,
                       EpochOrders& orders, const std::function<World()>& world) {
  const bool is_list = state.is_list() && !state.as_list().empty();
  std::optional<LoaderState> first;
  std::vector<StreamPosition> ranks;
  for (const Value& one : is_list ? state.as_list() : List{state}) {
    const LoaderState loaded = load_one(one, source, settings, orders);
    const Progress& progress = loaded.position.progress;
    if (!first) first = loaded;
    const Progress& expected = first->position.progress;
    if (static_cast<const Cursor&>(progress) != expected || loaded.seed != first->seed ||
        !progress.stream != !expected.stream) {
      fail<ConfigError>(
          "load_state_dict: the states must be of one step of one run, but one is at sample {} of "
          "epoch {} with the seed {}, and another at sample {} of epoch {} with the seed {}",
          expected.position, expected.epoch, first->seed, progress.position, progress.epoch,
          loaded.seed);
    }
    if (progress.stream) ranks.push_back(*progress.stream);
  }
  if (const Args saved("load_state_dict", is_list ? state.as_list().front() : state);
      ranks.size() == 1 && saved.has("all_streams")) {
    ranks.clear();
    for (const Value& one : saved.list("all_streams")) {
      ranks.push_back(load_position(one, *as_stream(source), settings.epoch_size.has_value()));
    }
    if (ranks.empty()) saved.reject("all_streams", "as it was saved");
  }
  LoaderState result = first.value_or(LoaderState());
  if (!ranks.empty()) {
    const auto seed = settings.shuffle ? std::optional<uint64_t>(result.seed) : std::nullopt;
    result.position.progress.stream = std::make_shared<const StreamPosition>(
        position_of_rank(std::move(ranks), world(), *as_stream(source), seed));
  }
  return result;
}

}  // namespace feedline
