// Prints the modelled cost of the training crop on one simulated DPU, averaged over a folder:
//   feedline_dpu_cycles FOLDER [EPOCHS] [--profile]
// It fails if the DPU's output differs from the CPU's.

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "executors/pim/host/lowering/lower.h"
#include "pim_support.h"
#include "pipeline/pipeline.h"

namespace feedline {
namespace {

struct Totals {
  int64_t samples = 0;
  int64_t refused = 0;
  pim::Counters counters;
  int64_t most_cycles = 0;
  int64_t input_bytes = 0;
  int64_t parameter_bytes = 0;
  double prediction_error = 0;
  std::chrono::duration<double, std::micro> lowering{};
  test::Profile profile;
};

Totals run_epochs(const SourcePtr& files, int epochs) {
  const Pipeline pipeline(files, {Op("DecodeImage"), Op("RandomResizedCrop", {{"size", 224}}),
                                  Op("RandomHorizontalFlip")});
  const auto store = std::make_shared<IndexStore>(IndexStore::Location::from_environment());
  cpu::CpuBackend cpu(store);
  Totals totals;
  for (int64_t i = 0; i < epochs * files->size(); ++i) {
    const int64_t index = i % files->size();
    const DrawKey key{0, static_cast<uint64_t>(i / files->size()), static_cast<uint64_t>(index)};
    const Chain chain = pipeline.apply(files->read(index), key, cpu)["image"].ensure_chain();
    const Array expected(DType::kUint8, chain.shape());
    const Array out(DType::kUint8, chain.shape());
    cpu.run(chain, expected);  // This leaves the index in the store, as in any later epoch.
    const auto start = std::chrono::steady_clock::now();
    const auto task = pim::lower(chain, out, store.get());
    const auto end = std::chrono::steady_clock::now();
    if (!task) {
      ++totals.refused;
      continue;
    }
    const pim::Counters counters = run_task(*task, test::Engine::kSimulated, &totals.profile);
    if (!std::ranges::equal(out.bytes(), expected.bytes())) {
      fail<Error>("{}: the DPU's bytes differ from the CPU's", files->name(index));
    }
    const pim::Pass& pass = task->passes[0];
    ++totals.samples;
    totals.counters += counters;
    totals.most_cycles = std::max(totals.most_cycles, counters.cycles);
    totals.input_bytes += task->input_bytes;
    totals.parameter_bytes += std::ssize(pass.parameters);
    totals.prediction_error += std::abs(1.0 * pass.predicted_cycles / counters.cycles - 1);
    totals.lowering += end - start;
  }
  return totals;
}

void print(const Totals& totals) {
  const pim::Counters& counters = totals.counters;
  const auto mean = [&](double sum) { return sum / std::max<int64_t>(totals.samples, 1); };
  fmt::print("{} samples on the DPU, and {} left to the CPU\n", totals.samples, totals.refused);
  fmt::print("modelled, a sample: {:.2f} million cycles, and {:.2f} at most\n",
             mean(counters.cycles) / 1e6, totals.most_cycles / 1e6);
  fmt::print("  {:.2f} million instructions, in {:.1f}% of the issue slots\n",
             mean(counters.instructions) / 1e6, 100 * counters.issue_use());
  fmt::print("  {:.0f} bytes of DMA, in {:.2f} million cycles\n", mean(counters.dma_bytes),
             mean(counters.dma_cycles) / 1e6);
  fmt::print("  the host's prediction is off by {:.1f}%\n", 100 * mean(totals.prediction_error));
  fmt::print("{} bytes of WRAM, and {} of a stack\n", counters.wram_bytes, counters.stack_bytes);
  fmt::print("{:.0f} resident bytes and {:.0f} of parameters a sample\n", mean(totals.input_bytes),
             mean(totals.parameter_bytes));
  fmt::print("measured: {:.1f} us to lower a sample\n", mean(totals.lowering.count()));
}

}  // namespace
}  // namespace feedline

int main(int argc, char** argv) {
  try {
    const bool profile = std::string_view(argv[argc - 1]) == "--profile";
    if (profile) --argc;
    if (argc < 2 || argc > 3) {
      throw feedline::ConfigError("usage: feedline_dpu_cycles FOLDER [EPOCHS] [--profile]");
    }
    const auto totals = feedline::run_epochs(feedline::image_folder(argv[1], {.labeled = false}),
                                             argc == 3 ? std::stoi(argv[2]) : 1);
    feedline::print(totals);
    if (profile) fmt::print("{}{}", totals.profile.by_function(50), totals.profile.by_line(60));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
  }
}
