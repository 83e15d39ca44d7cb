#include "runtime/fork_gate.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

namespace feedline {
namespace {

// Forks are rare, so both sides poll.
constexpr std::chrono::microseconds kGatePollInterval(100);

/// Threads count their passes on different cache lines, so that taking one causes no contention.
struct alignas(64) PassCount {
  std::atomic<int> count = 0;
};

std::array<PassCount, 64> pass_counts;
std::atomic<int> gate_closers = 0;

std::atomic<int>& own_pass_count() {
  static constinit std::atomic<size_t> threads = 0;
  thread_local const size_t number = threads++ % pass_counts.size();
  return pass_counts[number].count;
}

[[maybe_unused]] const int kOpenGateInChild = pthread_atfork(nullptr, nullptr, [] {
  gate_closers = 0;
  for (PassCount& passes : pass_counts) passes.count = 0;
});

}  // namespace

ForkGate::Pass::Pass() {
  std::atomic<int>& count = own_pass_count();
  for (++count; gate_closers > 0; ++count) {
    --count;
    while (gate_closers > 0) std::this_thread::sleep_for(kGatePollInterval);
  }
}

ForkGate::Pass::~Pass() { --own_pass_count(); }

ForkGate::ForkGate(Clock::duration timeout) {
  const Clock::time_point deadline = Clock::now() + timeout;
  const auto is_held = [](const PassCount& passes) { return passes.count > 0; };
  ++gate_closers;
  while (std::ranges::any_of(pass_counts, is_held) && Clock::now() < deadline) {
    std::this_thread::sleep_for(kGatePollInterval);
  }
}

ForkGate::~ForkGate() { --gate_closers; }

}  // namespace feedline
