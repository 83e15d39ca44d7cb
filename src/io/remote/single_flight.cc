#include "io/remote/single_flight.h"

#include <memory>
#include <unordered_map>
#include <utility>

#include "core/threads/fibers.h"
#include "core/threads/process.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// A list of files may name a new host on every line.
constexpr size_t kMaxKeysDone = 1024;

struct Flight {
  bool has_ended = false;
  Condition ended;
};

struct FlightTable {
  ForkDetector process;
  std::unordered_map<std::string, std::shared_ptr<Flight>> by_key;
  std::unordered_map<std::string, Clock::time_point> done_at;
};

// The caller must hold `lock_remote_state`. The table is never destroyed, since a worker thread may
// outlive the program's statics.
FlightTable& flights() {
  static auto* const kTable = new FlightTable();
  if (kTable->process.forked()) *kTable = {};  // The leaders do not exist in a child.
  return *kTable;
}

}  // namespace

SingleFlight::SingleFlight(std::string key, Clock::time_point deadline) : key_(std::move(key)) {
  auto lock = lock_remote_state();
  const auto [entry, is_new] = flights().by_key.try_emplace(key_, std::make_shared<Flight>());
  is_leader_ = is_new;
  if (is_leader_) return;
  const std::shared_ptr<Flight> flight = entry->second;
  flight->ended.wait_interruptibly(lock, [&] { return flight->has_ended; }, deadline);
}

SingleFlight::~SingleFlight() {
  if (!is_leader_) return;
  const auto lock = lock_remote_state();
  const auto entry = flights().by_key.extract(key_);
  if (entry.empty()) return;
  entry.mapped()->has_ended = true;
  entry.mapped()->ended.notify_all();
}

bool run_once_since(const std::string& key, Clock::time_point since,
                    const std::function<bool()>& work) {
  const auto is_done = [&] {
    const auto lock = lock_remote_state();
    const auto done = flights().done_at.find(key);
    return done != flights().done_at.end() && done->second > since;
  };
  if (is_done()) return true;
  const SingleFlight flight(key);
  if (is_done()) return true;
  if (!work()) return false;
  const auto lock = lock_remote_state();
  if (flights().done_at.size() >= kMaxKeysDone) flights().done_at.clear();
  flights().done_at[key] = Clock::now();
  return true;
}

}  // namespace feedline::remote
