#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "executors/pim/module.h"
#include "pipeline/pipeline.h"

namespace feedline {

/// Computes one row of `feedline pim report`: what a few samples cost with DPUs and without, in an
/// epoch after the first. A sample gets the same random numbers in every method. Times are CPU
/// seconds per sample.
class PimTrial {
 public:
  /// `ops` must have exactly one On. With `in_memory`, the samples are read now, so that reading is
  /// not timed.
  PimTrial(SourcePtr source, std::vector<Op> ops, bool in_memory);

  /// Runs each sample on a simulated DPU, and throws DeviceError unless it agrees with the CPU.
  /// Returns how many samples the DPUs did in full, and their mean counters. Call this first.
  Value simulate();
  /// Runs the samples on the CPU back end for at least `seconds`, and returns its time.
  double time_cpu(double seconds);
  /// Replays one round of the recorded tasks, and returns the host's time for each stage.
  Value replay_round();
  /// Returns what the replayed rounds would have cost the DPUs, and the link's time for each number
  /// of `ranks`.
  Value model(const std::vector<int64_t>& ranks) const;

 private:
  struct Simulated {
    /// The recording of each task, or none if any task failed.
    std::vector<pim::Recording> recordings;
    bool offloaded = false;
    /// The largest error in audio, as a fraction of the peak.
    double error = 0;
  };

  /// A sample in the round that is being replayed.
  struct RoundSample {
    int64_t number = 0;
    SampleRunner sample;
    pim::SampleTasks work;
  };

  int64_t size() const { return pipeline_.source().size(); }
  /// Applies the steps up to the end of the DPUs' segment. With `for_dpus`, the CPU first computes
  /// what the earlier segments left pending.
  SampleRunner plan_sample(int64_t number, Backend& backend, bool for_dpus) const;
  /// Applies the remaining steps, and computes the pending work as if into a batch.
  void finish(SampleRunner& sample);
  Simulated simulate_sample(int64_t number) const;
  void make_resident();
  void add_task(pim::Task task, const pim::Recording& recording, int64_t copy);

  const pim::Module& module_ = pim::loaded_module();
  Pipeline pipeline_;
  Sequence::Segment segment_;
  std::vector<Sample> preloaded_;
  std::shared_ptr<IndexStore> indexes_;
  cpu::CpuBackend backend_;
  /// Output arrays that are reused in turn, as the buffers of batches are.
  std::vector<std::map<std::string, Array>> outputs_;
  size_t next_output_ = 0;

  std::vector<Simulated> simulated_;
  /// How many copies of the samples are resident.
  int64_t copies_ = 1;
  std::vector<RoundSample> round_;
  int64_t replayed_ = 0;
  pim::Work first_epoch_;
  std::unique_ptr<pim::Replay> replay_ = module_.make_replay(pim::kDpusPerRank, {});
};

}  // namespace feedline
