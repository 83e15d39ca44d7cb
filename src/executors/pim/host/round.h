#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "executors/pim/dpu/job.h"
#include "executors/pim/host/dispatcher.h"

namespace feedline::pim {

/// The launches of one round, and its layout in MRAM.
///
/// From offset 0, each DPU has its jobs and then the inputs that are not resident. From an offset
/// that is the same on all DPUs, it has its outputs, then the intermediate results that one pass
/// writes for the next, and then one scratch area that all its jobs use.
class Round {
 public:
  /// One launch of one program on the whole rank.
  struct Phase {
    std::string_view program;
    /// The value of the `launch` variable for each DPU.
    std::vector<FlLaunch> launches;
  };

  /// The MRAM offsets of one task's data.
  struct Offsets {
    int64_t input = 0;
    int64_t output = 0;
    int64_t intermediate = 0;
  };

  struct DpuLayout {
    /// The bytes of the jobs. The inputs follow them in MRAM.
    std::vector<uint8_t> jobs;
    int64_t inbound_bytes = 0;
    int64_t output_bytes = 0;
    int64_t scratch = 0;
    /// One element for each of the DPU's tasks.
    std::vector<Offsets> offsets;
  };

  /// `loaded` is the program that the rank already holds. It is launched first if possible.
  Round(const Assignment& assignment, std::string_view loaded);

  const std::vector<Phase>& phases() const { return phases_; }
  const std::vector<DpuLayout>& layouts() const { return layouts_; }
  int64_t outputs_offset() const { return outputs_offset_; }

 private:
  void lay_out(const Assignment& assignment);
  Phase& begin_phase(std::string_view program);
  void add_job(Phase& phase, size_t dpu, FlJob job, std::span<const uint8_t> parameters);
  void add_keep_resident_phase(const Assignment& assignment);
  void add_pass(Phase& phase, size_t dpu, const QueuedTask& queued, const Offsets& offsets,
                size_t pass);

  std::vector<Phase> phases_;
  std::vector<DpuLayout> layouts_;
  int64_t outputs_offset_ = 0;
};

}  // namespace feedline::pim
