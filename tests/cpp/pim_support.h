#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "executors/pim/host/task.h"
#include "executors/pim/simulator/counters.h"
#include "executors/pim/simulator/image.h"

namespace feedline::test {

enum class Engine : uint8_t {
  kSimulated,
  /// The same C, compiled for this machine and run on 16 threads, so that sanitizers see it.
  kNative,
};

/// The instructions spent at each point of the programs. One profile can accumulate many tasks.
struct Profile {
  /// For each program, the cost of each of its instructions.
  std::map<std::string, std::vector<int64_t>> costs;

  /// Return tables of the `rows` costliest functions or lines. Inlined functions count on their
  /// own, and a line that calls a helper of multiply.h or of the SDK is charged for it.
  std::string by_function(int rows = 25) const;
  std::string by_line(int rows = 40) const;
};

/// Runs `task` on one DPU, and returns its counters, which are zero for a native run. It throws a
/// pim::Trap if a program faults, or writes to MRAM outside its output and scratch.
pim::Counters run_task(const pim::Task& task, Engine engine, Profile* profile = nullptr);

/// Returns an embedded program's image, which is decoded only once.
std::shared_ptr<const pim::Image> image_of(std::string_view program);

/// Returns a one-line summary of the counters.
std::string describe(const pim::Counters& counters);

}  // namespace feedline::test
