#include "engine/state.h"

#include "core/args.h"
#include "core/fail.h"

namespace feedline {
namespace {

constexpr int kStateVersion = 1;

// As text, because JSON readers round large integers.
std::string hex(uint64_t number) { return fmt::format("{:016x}", number); }

std::string order_kind(const Settings& settings) {
  if (settings.sampler || settings.sampler_function) return "sampler";
  return settings.shuffle ? "shuffle" : "sequential";
}

}  // namespace

Value save_state(Cursor cursor, const Source& source, const Settings& settings,
                 EpochOrders& orders) {
  Dict state{{"version", kStateVersion},
             {"stream_version", kStreamVersion},
             {"epoch", cursor.epoch},
             {"position", cursor.position},
             {"seed", settings.seed},
             {"order", order_kind(settings)},
             {"source", hex(source.fingerprint())},
             {"source_size", source.size()}};
  // After the last epoch, a sampler may have no order to give.
  if (order_kind(settings) == "sampler" && cursor.position > 0) {
    state.emplace_back("sampler", hex(orders.of(cursor.epoch)->fingerprint()));
  }
  return state;
}

Cursor load_state(const Value& state, const Source& source, const Settings& settings,
                  EpochOrders& orders) {
  const Args saved("load_state_dict", state);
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
  const Cursor cursor{saved.integer("epoch", 0, kMaxEpoch), saved.integer("position", 0)};
  const auto refuse = [&](const std::string& difference) {
    fail<ConfigError>("load_state_dict: {}. To go on regardless, call set_epoch({}) instead",
                      difference, cursor.epoch);
  };
  if (saved.integer("source_size", 0) != source.size()) {
    refuse(fmt::format("the state is from another source, with {} samples and not {}",
                       saved["source_size"].as_int(), source.size()));
  }
  if (saved.text("source") != hex(source.fingerprint())) {
    refuse("the state is from another source, of the same size but with other samples");
  }
  if (saved.integer("seed", 0) != settings.seed) {
    refuse(fmt::format("the state has seed={} but the loader has seed={}", saved["seed"].as_int(),
                       settings.seed));
  }
  if (saved.text("order") != order_kind(settings)) {
    refuse(fmt::format(R"(the state's order is "{}" but the loader's is "{}")", saved.text("order"),
                       order_kind(settings)));
  }
  if (cursor.position > 0) {
    const auto order = orders.of(cursor.epoch);
    if (order_kind(settings) == "sampler" && saved.text("sampler") != hex(order->fingerprint())) {
      refuse("the sampler gives another order than when the state was saved");
    }
    saved.integer("position", 0, order->size() - 1);
  }
  return cursor;
}

}  // namespace feedline
