#include "pim_support.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "core/fail.h"
#include "executors/pim/dpu/job.h"
#include "executors/pim/host/programs.h"
#include "executors/pim/simulator/dpu.h"
#include "pim/native.h"

namespace feedline::test {
namespace {

using namespace pim;

/// The gap between the parts of MRAM, which catches stray writes.
constexpr int64_t kGapBytes = 4096;

/// The MRAM of one pass: the job, the input, the scratch and the output.
struct Layout {
  Layout(const Pass& pass, const std::vector<uint8_t>& input) {
    job.bytes = sizeof job + mram_aligned(std::ssize(pass.parameters));
    job.input = launch.first_job + job.bytes + kGapBytes;
    job.scratch = job.input + mram_aligned(std::ssize(input)) + kGapBytes;
    job.output = job.scratch + mram_aligned(pass.scratch_bytes) + kGapBytes;
    mram.resize(job.output + mram_aligned(pass.output_bytes) + kGapBytes);
    poison(mram, 0);
    std::memcpy(&mram[launch.first_job], &job, sizeof job);
    std::ranges::copy(pass.parameters, &mram[launch.first_job + sizeof job]);
    std::ranges::copy(input, &mram[job.input]);
  }

  FlLaunch launch{.first_job = kGapBytes, .job_count = 1};
  FlJob job{};
  std::vector<uint8_t> mram;
};

Counters run_simulated(std::string_view program, const FlLaunch& launch, std::vector<uint8_t>& mram,
                       Profile* profile) {
  const auto image = image_of(program);
  LaunchOptions options;
  if (profile != nullptr) {
    std::vector<int64_t>& costs = profile->costs[image->name];
    costs.resize(image->code.size());
    options.profile = costs;
  }
  Dpu dpu;
  dpu.load(image);
  dpu.write(kMramHeap, 0, mram);
  dpu.write("launch", 0, {reinterpret_cast<const uint8_t*>(&launch), sizeof launch});
  const Counters counters = dpu.launch(options);
  dpu.read(kMramHeap, 0, mram);
  return counters;
}

void check_untouched(const Pass& pass, const Layout& before, const std::vector<uint8_t>& after) {
  const auto check = [&](int64_t first, int64_t end, const char* where) {
    if (std::memcmp(&after[first], &before.mram[first], end - first) == 0) return;
    fail<Trap>("Pim: the program {} wrote to MRAM {}", pass.program, where);
  };
  const FlJob& job = before.job;
  check(0, job.scratch, "in its job or input, or before its scratch");
  check(job.scratch + mram_aligned(pass.scratch_bytes), job.output, "between scratch and output");
  check(job.output + mram_aligned(pass.output_bytes), std::ssize(after), "after its output");
}

}  // namespace

Counters run_task(const Task& task, Engine engine, Profile* profile) {
  std::vector<uint8_t> data(task.input_bytes);
  poison(data, 0);
  if (task.write_input) task.write_input(data);
  Counters counters;
  for (const Pass& pass : task.passes) {
    const Layout layout(pass, data);
    std::vector<uint8_t> mram = layout.mram;
    if (engine == Engine::kSimulated) {
      counters += run_simulated(pass.program, layout.launch, mram, profile);
    } else {
      run_native(pass.program, layout.launch, mram);
    }
    check_untouched(pass, layout, mram);
    data.assign(&mram[layout.job.output], &mram[layout.job.output + pass.output_bytes]);
  }
  if (task.read_output) task.read_output(data);
  return counters;
}

std::shared_ptr<const Image> image_of(std::string_view program) {
  static std::mutex mutex;
  static std::map<std::string, std::shared_ptr<const Image>> images;
  const std::scoped_lock lock(mutex);
  auto& image = images[std::string(program)];
  if (!image) image = std::make_shared<Image>(program, find_program(program).simulated);
  return image;
}

std::string describe(const Counters& counters) {
  return fmt::format(
      "{} cycles, {} instructions ({:.1f}% of issue slots), {} spent spinning, {} DMA bytes in {} "
      "transfers and {} cycles, {} bytes of stack, {} of WRAM",
      counters.cycles, counters.instructions, 100 * counters.issue_use(),
      counters.spin_instructions, counters.dma_bytes, counters.dma_transfers, counters.dma_cycles,
      counters.stack_bytes, counters.wram_bytes);
}

}  // namespace feedline::test
