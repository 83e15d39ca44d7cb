// Measures how many RISC-V instructions a second the DPU simulator runs, with 16 active tasklets.

#include <benchmark/benchmark.h>

#include <array>
#include <random>

#include "executors/pim/dpu/job.h"
#include "executors/pim/host/programs.h"
#include "executors/pim/simulator/dpu.h"

namespace {

using namespace feedline::pim;

template <typename T>
std::span<const uint8_t> bytes_of(const T* values, size_t count) {
  return {reinterpret_cast<const uint8_t*>(values), count * sizeof(T)};
}

/// `size` and `argument` are as in dpu/validation/blocks.h.
void simulate(benchmark::State& state, const char* name, uint32_t size, uint32_t argument) {
  const Program& program = find_program(name);
  std::vector<uint32_t> mram(1 << 20);
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every run does the same work.
  for (uint32_t& word : mram) word = random() % 4096;
  std::ranges::copy(std::array<uint32_t, 6>{24, 1024, 8 << 20, 0, size, argument}, mram.begin());
  const FlLaunch launch{.first_job = 0, .job_count = 1};
  Dpu dpu;
  dpu.load(std::make_shared<Image>(name, program.simulated));
  dpu.write(kMramHeap, 0, bytes_of(mram.data(), mram.size()));
  dpu.write("launch", 0, bytes_of(&launch, 1));
  Counters counters;
  for ([[maybe_unused]] const auto _ : state) counters += dpu.launch();
  state.SetItemsProcessed(counters.interpreted);
}

BENCHMARK_CAPTURE(simulate, va, "prim_va", 1 << 20, 16);
BENCHMARK_CAPTURE(simulate, red, "prim_red", 1 << 20, 0);
BENCHMARK_CAPTURE(simulate, hst, "prim_hst", 1 << 20, 256);
BENCHMARK_CAPTURE(simulate, gemv, "prim_gemv", 4096, 64);

}  // namespace

BENCHMARK_MAIN();
