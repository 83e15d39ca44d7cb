#include "executors/pim/host/round.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

namespace feedline::pim {
namespace {

bool becomes_resident(const QueuedTask& queued) {
  return queued.sends_input && queued.resident_offset;
}

/// The passes of one task that are not scheduled yet.
struct Cursor {
  size_t dpu;
  size_t position;
  std::span<const Pass> remaining;
};

/// Returns the next program to launch, or an empty name if no pass is left. It prefers a program
/// that no task needs again after another one, so each is loaded once if the tasks agree on an
/// order.
std::string_view next_program(std::span<const Cursor> cursors, std::string_view loaded) {
  struct PassCounts {
    int now = 0;
    int later = 0;
  };
  std::map<std::string_view, PassCounts> counts;
  for (const Cursor& cursor : cursors) {
    bool leading = true;
    for (const Pass& pass : cursor.remaining) {
      leading = leading && pass.program == cursor.remaining[0].program;
      ++(leading ? counts[pass.program].now : counts[pass.program].later);
    }
  }
  const auto best = std::ranges::max_element(counts, {}, [&](const auto& entry) {
    const auto& [program, count] = entry;
    return std::tuple(count.now > 0, count.later == 0, program == loaded, count.now);
  });
  return best != counts.end() ? best->first : std::string_view();
}

}  // namespace

Round::Round(const Assignment& assignment, std::string_view loaded) : layouts_(assignment.size()) {
  lay_out(assignment);
  add_keep_resident_phase(assignment);
  std::vector<Cursor> cursors;
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    for (size_t position = 0; position < assignment[dpu].size(); ++position) {
      cursors.push_back({dpu, position, assignment[dpu][position]->task.passes});
    }
  }
  while (true) {
    const auto program = next_program(cursors, phases_.empty() ? loaded : phases_.back().program);
    if (program.empty()) break;
    Phase& phase = begin_phase(program);
    for (auto& [dpu, position, remaining] : cursors) {
      const QueuedTask& queued = *assignment[dpu][position];
      for (; !remaining.empty() && remaining[0].program == program;
           remaining = remaining.subspan(1)) {
        add_pass(phase, dpu, queued, layouts_[dpu].offsets[position],
                 queued.task.passes.size() - remaining.size());
      }
    }
  }
}

void Round::lay_out(const Assignment& assignment) {
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    DpuLayout& layout = layouts_[dpu];
    for (const auto& queued : assignment[dpu]) {
      layout.inbound_bytes +=
          queued->footprint.jobs - (becomes_resident(*queued) ? 0 : kKeepJobBytes);
    }
    for (const auto& queued : assignment[dpu]) {
      layout.offsets.push_back({.input = layout.inbound_bytes, .output = layout.output_bytes});
      if (queued->sends_input) layout.inbound_bytes += queued->footprint.input;
      layout.output_bytes += queued->footprint.output;
    }
    outputs_offset_ = std::max(outputs_offset_, layout.inbound_bytes);
  }
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    DpuLayout& layout = layouts_[dpu];
    layout.scratch = outputs_offset_ + layout.output_bytes;
    for (size_t position = 0; position < layout.offsets.size(); ++position) {
      const Footprint& footprint = assignment[dpu][position]->footprint;
      layout.offsets[position].output += outputs_offset_;
      layout.offsets[position].intermediate = layout.scratch;
      layout.scratch += footprint.even + footprint.odd;
    }
  }
}

Round::Phase& Round::begin_phase(std::string_view program) {
  return phases_.emplace_back(Phase{program, std::vector<FlLaunch>(layouts_.size())});
}

void Round::add_job(Phase& phase, size_t dpu, FlJob job, std::span<const uint8_t> parameters) {
  std::vector<uint8_t>& jobs = layouts_[dpu].jobs;
  const size_t start = jobs.size();
  if (phase.launches[dpu].job_count++ == 0) phase.launches[dpu].first_job = start;
  job.bytes = sizeof job + mram_aligned(std::ssize(parameters));
  job.scratch = layouts_[dpu].scratch;
  jobs.resize(start + job.bytes);
  std::memcpy(&jobs[start], &job, sizeof job);
  std::ranges::copy(parameters, jobs.data() + start + sizeof job);
}

void Round::add_keep_resident_phase(const Assignment& assignment) {
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    for (size_t position = 0; position < assignment[dpu].size(); ++position) {
      const QueuedTask& queued = *assignment[dpu][position];
      if (!becomes_resident(queued)) continue;
      if (phases_.empty()) begin_phase(kKeepResident);
      const FlJob job{.input = static_cast<uint32_t>(layouts_[dpu].offsets[position].input),
                      .output = static_cast<uint32_t>(queued.resident_offset.value_or(0))};
      const int64_t bytes = queued.footprint.input;
      add_job(phases_[0], dpu, job, {reinterpret_cast<const uint8_t*>(&bytes), sizeof bytes});
    }
  }
}

void Round::add_pass(Phase& phase, size_t dpu, const QueuedTask& queued, const Offsets& offsets,
                     size_t pass) {
  const auto written_by = [&](size_t number) {
    if (number + 1 == queued.task.passes.size()) return offsets.output;
    return offsets.intermediate + (number % 2 == 0 ? 0 : queued.footprint.even);
  };
  const int64_t input =
      pass == 0 ? queued.resident_offset.value_or(offsets.input) : written_by(pass - 1);
  const FlJob job{.input = static_cast<uint32_t>(input),
                  .output = static_cast<uint32_t>(written_by(pass))};
  add_job(phase, dpu, job, queued.task.passes[pass].parameters);
}

}  // namespace feedline::pim
