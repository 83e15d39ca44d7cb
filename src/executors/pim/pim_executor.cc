#include "executors/pim/pim_executor.h"

#include <atomic>

#include "executors/pim/module.h"

namespace feedline::pim {
namespace {

/// The DPU tasks of one sample.
class DpuTask final : public OffloadTask, public std::enable_shared_from_this<DpuTask> {
 public:
  DpuTask(TaskRunner& runner, SampleTasks work)
      : runner_(runner), work_(std::move(work)), unfinished_(work_.tasks.size()) {}

  bool is_empty() const override { return unfinished_ == 0; }

  void submit(const Submission& submission) override {
    for (Task& task : std::exchange(work_.tasks, {})) {
      task.sequence = submission.sequence;
      task.abandoned = submission.is_cancelled;
      runner_.submit(std::move(task), [self = shared_from_this(),
                                       on_done = submission.on_done](const Outcome& outcome) {
        if (!outcome.done) self->failed_ = true;
        if (--self->unfinished_ == 0) on_done();
      });
    }
  }

  bool collect(LazySample& sample) override { return !failed_ && work_.deliver(sample); }

 private:
  TaskRunner& runner_;
  SampleTasks work_;
  std::atomic<size_t> unfinished_;
  std::atomic<bool> failed_ = false;
};

class PimExecutor final : public Executor {
 public:
  explicit PimExecutor(const RuntimeOptions& options)
      : runner_(loaded_module().open_dpus(options)), dpus_(runner_->statistics().dpus) {
    // One round runs while the next fills. A simulation gains nothing from full rounds, and would
    // only be slow to give its first batch.
    const int samples_per_dpu = options.simulate ? 1 : 2 * options.limits.full_round;
    samples_ahead_ = int64_t{samples_per_dpu} * dpus_;
  }

  std::shared_ptr<OffloadTask> offload(LazySample& sample, Backend& /*cpu*/,
                                       IndexStore& indexes) override {
    return std::make_shared<DpuTask>(*runner_,
                                     loaded_module().lower_sample(sample, &indexes, dpus_));
  }

  void flush(int64_t sequence) override { runner_->flush(sequence); }
  Lookahead lookahead() const override { return {.samples = samples_ahead_}; }
  void stop() override { runner_->stop(); }

  Dict statistics() const override {
    const Statistics all = runner_->statistics();
    return {{"pim_dpus", all.dpus},
            {"pim_tasks", all.tasks_done},
            {"pim_faults", all.faults},
            {"pim_resident_hits", all.resident_hits},
            {"pim_resident_bytes", all.resident_bytes},
            {"pim_bytes_to_dpus", all.work.traffic.to_dpus.padded_bytes},
            {"pim_bytes_from_dpus", all.work.traffic.from_dpus.padded_bytes},
            {"pim_modelled_cycles", all.work.counters.cycles}};
  }

 private:
  std::unique_ptr<TaskRunner> runner_;
  int dpus_;  ///< The number that worked when the executor was opened.
  int64_t samples_ahead_;
};

class Pim final : public Place {
 public:
  explicit Pim(const Args& spec) {
    spec.allow({"type", "dpus", "simulate", "approximate"});
    options_.dpus = spec.has("dpus") ? static_cast<int>(spec.integer("dpus", 1, kMaxDpus)) : 0;
    options_.simulate = spec.has("simulate") && spec.boolean("simulate");
    approximates_ = spec.has("approximate") && spec.boolean("approximate");
  }

  Value spec() const override {
    return Dict{{"type", "Pim"},
                {"dpus", options_.dpus > 0 ? Value(options_.dpus) : Value()},
                {"simulate", options_.simulate},
                {"approximate", approximates_}};
  }

  std::string_view name() const override { return "Pim"; }

  std::string_view why_unsupported(Requirement requirement) const override {
    if (requirement >= Requirement::kReusedResult) {
      return "it needs its input on the CPU; put it outside On";
    }
    if (requirement == Requirement::kFloats) {
      return "a DPU has no floating point; put it outside On";
    }
    if (requirement == Requirement::kFilters && !approximates_) {
      return "DPUs work on audio in fixed point, which changes it slightly; allow that with "
             "Pim(approximate=True)";
    }
    return {};
  }

  const RuntimeOptions& options() const { return options_; }

 private:
  RuntimeOptions options_;
  bool approximates_;
};

const ExecutorRegistration kRegistration({
    .name = "Pim",
    .read_place = [](const Args& spec) -> PlacePtr { return std::make_shared<Pim>(spec); },
    .open =
        [](const ExecutorOptions& options) {
          return open_executor(static_cast<const Pim&>(*options.place).options());
        },
});

}  // namespace

std::shared_ptr<Executor> open_executor(const RuntimeOptions& options) {
  return std::make_shared<PimExecutor>(options);
}

}  // namespace feedline::pim
