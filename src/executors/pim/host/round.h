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
/// From offset 0, each DPU has its jobs and the inputs that it lacks. From an offset that all
/// share, it has its outputs, then what passes hand to each other, and then one scratch for all
/// jobs.
class Round {
 public:
  struct Step {
    std::string_view program;
    /// For each DPU.
    std::vector<FlLaunch> launches;
  };

  /// Where one task's data are.
  struct Places {
    int64_t input = 0;
    int64_t output = 0;
    int64_t between = 0;
  };

  struct Lane {
    /// The jobs. The inputs follow them.
    std::vector<uint8_t> jobs;
    int64_t inbound_bytes = 0;
    int64_t output_bytes = 0;
    int64_t scratch = 0;
    /// For each of the DPU's tasks.
    std::vector<Places> places;
  };

  /// `loaded` is the program that the rank has, which goes first if it can.
  Round(const Assignment& assignment, std::string_view loaded);

  const std::vector<Step>& steps() const { return steps_; }
  const std::vector<Lane>& lanes() const { return lanes_; }
  int64_t outputs_offset() const { return outputs_offset_; }

 private:
  void lay_out(const Assignment& assignment);
  Step& begin_step(std::string_view program);
  void add_job(Step& step, size_t dpu, FlJob job, std::span<const uint8_t> parameters);
  void add_keeping_step(const Assignment& assignment);
  void add_pass(Step& step, size_t dpu, const Ticket& ticket, const Places& places, size_t pass);

  std::vector<Step> steps_;
  std::vector<Lane> lanes_;
  int64_t outputs_offset_ = 0;
};

}  // namespace feedline::pim
