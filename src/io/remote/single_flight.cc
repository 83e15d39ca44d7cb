#include "io/remote/single_flight.h"

#include <memory>
#include <unordered_map>
#include <utility>

#include "core/threads/fibers.h"
#include "core/threads/process.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

struct Flight {
  bool has_ended = false;
  Condition ended;
};

struct FlightTable {
  ForkDetector process;
  std::unordered_map<std::string, std::shared_ptr<Flight>> by_key;
};

// The caller must hold `lock_remote_state`. The table is never destroyed, since a worker thread may
// outlive the program's statics.
auto& flights() {
  static auto* const kTable = new FlightTable();
  if (kTable->process.forked()) *kTable = {};  // The leaders do not exist in a child.
  return kTable->by_key;
}

}  // namespace

SingleFlight::SingleFlight(std::string key, Clock::time_point deadline) : key_(std::move(key)) {
  auto lock = lock_remote_state();
  const auto [entry, is_new] = flights().try_emplace(key_, std::make_shared<Flight>());
  is_leader_ = is_new;
  if (is_leader_) return;
  const std::shared_ptr<Flight> flight = entry->second;
  flight->ended.wait_interruptibly(lock, [&] { return flight->has_ended; }, deadline);
}

SingleFlight::~SingleFlight() {
  if (!is_leader_) return;
  const auto lock = lock_remote_state();
  const auto entry = flights().extract(key_);
  if (entry.empty()) return;
  entry.mapped()->has_ended = true;
  entry.mapped()->ended.notify_all();
}

}  // namespace feedline::remote
