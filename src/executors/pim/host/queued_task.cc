#include "executors/pim/host/queued_task.h"

#include <algorithm>

#include "executors/pim/simulator/chip.h"

namespace feedline::pim {

Footprint::Footprint(const Task& task)
    : input(mram_aligned(task.input_bytes)), jobs(kKeepJobBytes) {
  for (size_t number = 0; number < task.passes.size(); ++number) {
    const Pass& pass = task.passes[number];
    jobs += mram_aligned(static_cast<int64_t>(sizeof(FlJob) + pass.parameters.size()));
    scratch = std::max(scratch, mram_aligned(pass.scratch_bytes));
    int64_t& written = number + 1 == task.passes.size() ? output : (number % 2 == 0 ? even : odd);
    written = std::max(written, mram_aligned(pass.output_bytes));
  }
}

QueuedTask::QueuedTask(Task task, std::function<void(const Outcome&)> finished)
    : task(std::move(task)), finished(std::move(finished)), footprint(this->task) {
  for (const Pass& pass : this->task.passes) {
    cost += static_cast<double>(std::max<int64_t>(pass.predicted_cycles, 0));
  }
}

}  // namespace feedline::pim
