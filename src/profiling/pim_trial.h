#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "executors/pim/host/sample_tasks.h"
#include "executors/pim/report/replay.h"
#include "pipeline/pipeline.h"

namespace feedline {

/// One row of `feedline pim report`: what a few samples cost with DPUs and without, in an epoch
/// after the first. Every part gives a sample the same draws. Times are CPU seconds a sample.
class PimTrial {
 public:
  /// `ops` has one On. With `in_memory`, the samples are read now, and off the clock.
  PimTrial(SourcePtr source, std::vector<Op> ops, bool in_memory);

  /// Runs each sample on a simulated DPU, and throws DeviceError unless it agrees with the CPU.
  /// Gives how many the DPUs did in full, and their mean counters. Call it first.
  Value simulate();
  /// The time of the CPU back end, over at least `seconds`.
  double time_cpu(double seconds);
  /// Takes one round through a stand-in rank, and gives the host's time for each stage.
  Value replay_round();
  /// What those rounds would have cost the DPUs, and the link of each number of `ranks`.
  Value model(const std::vector<int64_t>& ranks) const;

 private:
  struct Simulated {
    /// For each task. Empty if one was not done.
    std::vector<pim::Recording> recordings;
    bool offloaded = false;
    /// Of audio, as a share of the peak.
    double error = 0;
  };

  /// A sample that has left for the DPUs.
  struct Away {
    int64_t number = 0;
    SampleRunner sample;
    std::optional<pim::SampleTasks> work;
  };

  int64_t size() const { return pipeline_.source().size(); }
  /// Applies the segments up to the DPUs' own. With `leaving`, it does first what the others left.
  SampleRunner plan_sample(int64_t number, Backend& backend, bool leaving) const;
  /// Applies the segments after that, and computes what is pending as if into a batch.
  void finish(SampleRunner& sample);
  Simulated simulate_sample(int64_t number) const;
  void make_resident();
  void add_task(pim::Task task, const pim::Recording& recording, int64_t copy);

  Pipeline pipeline_;
  Sequence::Segment segment_;
  std::vector<Sample> held_;
  std::shared_ptr<IndexStore> indexes_;
  cpu::CpuBackend backend_;
  /// Stands for the batches' buffers.
  std::vector<std::map<std::string, Array>> outputs_;
  size_t next_output_ = 0;

  std::vector<Simulated> simulated_;
  /// How many times over the samples are resident.
  int64_t copies_ = 1;
  std::vector<Away> round_;
  int64_t replayed_ = 0;
  pim::Work first_epoch_;
  pim::Replay replay_;
};

}  // namespace feedline
