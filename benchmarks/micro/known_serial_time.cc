// A workload whose serial share is known, by which serial_time.cc is checked before each use.

#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "core/threads/serial_section.h"

namespace {

// A chain of multiplications, which takes the same time whatever else the core is doing.
void spin(int units) {
  uint64_t state = 1;
  for (int i = 0; i < units * 4000; ++i) {
    state *= state + 2;
    asm volatile("" : "+r"(state));
  }
}

}  // namespace

/// Of each 100 units of work, the caller does 2, 3 are in a serial section, and 5 under a shared
/// mutex. Of the other 90, some are under a private mutex and some in a parallel section.
extern "C" [[gnu::visibility("default")]] void run_known_workload(int threads, int rounds) {
  std::mutex shared;
  std::vector<std::mutex> own(threads);
  std::vector<std::jthread> workers;
  workers.reserve(threads);
  for (std::mutex& unshared : own) {
    workers.emplace_back([&] {
      for (int round = 0; round < rounds; ++round) {
        spin(50);
        {
          const std::scoped_lock lock(unshared);
          spin(20);
          const std::scoped_lock inner(shared);
          spin(5);
        }
        const feedline::SerialSection serial;
        spin(3);
        const feedline::ParallelSection parallel;
        spin(20);
      }
    });
  }
  for (int round = 0; round < threads * rounds; ++round) spin(2);
}
