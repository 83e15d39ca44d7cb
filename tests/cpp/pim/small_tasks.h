#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "executors/pim/host/runtime.h"

// Passes for the programs in tests/cpp/pim/programs.

namespace feedline::test {

inline std::vector<uint8_t> as_bytes(const std::vector<uint32_t>& words) {
  const auto* first = reinterpret_cast<const uint8_t*>(words.data());
  return {first, first + 4 * words.size()};
}

/// Returns a pass that adds `addend` to each of `bytes` bytes, a multiple of 8.
inline pim::Pass add_pass(uint32_t bytes, uint32_t addend, std::string_view program = "test_add") {
  return {.program = program,
          .parameters = as_bytes({bytes, addend}),
          .scratch_bytes = bytes,
          .output_bytes = bytes,
          .predicted_cycles = bytes};
}

inline pim::Task task_of(const std::vector<uint8_t>& input, std::vector<pim::Pass> passes,
                         std::vector<uint8_t>& output) {
  return {
      .input_bytes = std::ssize(input),
      .write_input = [input](std::span<uint8_t> to) { std::ranges::copy(input, to.begin()); },
      .passes = std::move(passes),
      .read_output =
          [&output](std::span<const uint8_t> from) { output.assign(from.begin(), from.end()); }};
}

/// Tasks of many sizes, each with a resident input of its own.
struct Workload {
  /// Task `n` has `passes(n, bytes)`, which are all `add_pass`. By default there is one.
  using Passes = std::function<std::vector<pim::Pass>(int number, uint32_t bytes)>;
  explicit Workload(int count, const Passes& passes = nullptr, int largest = 4096);

  /// Runs all tasks. Those in `refused` must fail, and the others must give the right output.
  testing::AssertionResult runs_on(pim::Runtime& runtime, const std::vector<int>& refused = {});

  std::vector<pim::Task> tasks;
  std::vector<std::vector<uint8_t>> expected;
  std::vector<std::vector<uint8_t>> outputs;
  std::vector<pim::Outcome> outcomes;
  int64_t input_bytes = 0;
};

}  // namespace feedline::test
