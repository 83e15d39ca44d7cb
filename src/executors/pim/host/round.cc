#include "executors/pim/host/round.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <tuple>

namespace feedline::pim {
namespace {

bool arrives_to_stay(const Ticket& ticket) { return ticket.sends_input && ticket.resident_offset; }

/// How far one task has come.
struct Cursor {
  size_t dpu;
  size_t position;
  std::span<const Pass> remaining;
};

/// The next program to launch, or none. It prefers one that no task needs again after another
/// program, so that each is loaded once if the tasks agree on an order.
std::string_view next_program(std::span<const Cursor> cursors, std::string_view loaded) {
  struct Demand {
    int now = 0;
    int later = 0;
  };
  std::map<std::string_view, Demand> demands;
  for (const Cursor& cursor : cursors) {
    bool leading = true;
    for (const Pass& pass : cursor.remaining) {
      leading = leading && pass.program == cursor.remaining[0].program;
      ++(leading ? demands[pass.program].now : demands[pass.program].later);
    }
  }
  const auto best = std::ranges::max_element(demands, {}, [&](const auto& entry) {
    const auto& [program, demand] = entry;
    return std::tuple(demand.now > 0, demand.later == 0, program == loaded, demand.now);
  });
  return best != demands.end() ? best->first : std::string_view();
}

}  // namespace

Round::Round(const Assignment& assignment, std::string_view loaded) : lanes_(assignment.size()) {
  lay_out(assignment);
  add_keeping_step(assignment);
  std::vector<Cursor> cursors;
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    for (size_t position = 0; position < assignment[dpu].size(); ++position) {
      cursors.push_back({dpu, position, assignment[dpu][position]->task.passes});
    }
  }
  while (true) {
    const auto program = next_program(cursors, steps_.empty() ? loaded : steps_.back().program);
    if (program.empty()) break;
    Step& step = begin_step(program);
    for (auto& [dpu, position, remaining] : cursors) {
      const Ticket& ticket = *assignment[dpu][position];
      for (; !remaining.empty() && remaining[0].program == program;
           remaining = remaining.subspan(1)) {
        add_pass(step, dpu, ticket, lanes_[dpu].places[position],
                 ticket.task.passes.size() - remaining.size());
      }
    }
  }
}

void Round::lay_out(const Assignment& assignment) {
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    Lane& lane = lanes_[dpu];
    for (const auto& ticket : assignment[dpu]) {
      lane.inbound_bytes += ticket->footprint.jobs - (arrives_to_stay(*ticket) ? 0 : kKeepJobBytes);
    }
    for (const auto& ticket : assignment[dpu]) {
      lane.places.push_back({.input = lane.inbound_bytes, .output = lane.output_bytes});
      if (ticket->sends_input) lane.inbound_bytes += ticket->footprint.input;
      lane.output_bytes += ticket->footprint.output;
    }
    outputs_offset_ = std::max(outputs_offset_, lane.inbound_bytes);
  }
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    Lane& lane = lanes_[dpu];
    lane.scratch = outputs_offset_ + lane.output_bytes;
    for (size_t position = 0; position < lane.places.size(); ++position) {
      const Footprint& footprint = assignment[dpu][position]->footprint;
      lane.places[position].output += outputs_offset_;
      lane.places[position].between = lane.scratch;
      lane.scratch += footprint.even + footprint.odd;
    }
  }
}

Round::Step& Round::begin_step(std::string_view program) {
  return steps_.emplace_back(Step{program, std::vector<FlLaunch>(lanes_.size())});
}

void Round::add_job(Step& step, size_t dpu, FlJob job, std::span<const uint8_t> parameters) {
  std::vector<uint8_t>& jobs = lanes_[dpu].jobs;
  const size_t start = jobs.size();
  if (step.launches[dpu].job_count++ == 0) step.launches[dpu].first_job = start;
  job.bytes = sizeof job + mram_aligned(std::ssize(parameters));
  job.scratch = lanes_[dpu].scratch;
  jobs.resize(start + job.bytes);
  std::memcpy(&jobs[start], &job, sizeof job);
  std::ranges::copy(parameters, jobs.data() + start + sizeof job);
}

void Round::add_keeping_step(const Assignment& assignment) {
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    for (size_t position = 0; position < assignment[dpu].size(); ++position) {
      const Ticket& ticket = *assignment[dpu][position];
      if (!arrives_to_stay(ticket)) continue;
      if (steps_.empty()) begin_step(kKeepResident);
      const FlJob job{.input = static_cast<uint32_t>(lanes_[dpu].places[position].input),
                      .output = static_cast<uint32_t>(ticket.resident_offset.value_or(0))};
      const int64_t bytes = ticket.footprint.input;
      add_job(steps_[0], dpu, job, {reinterpret_cast<const uint8_t*>(&bytes), sizeof bytes});
    }
  }
}

void Round::add_pass(Step& step, size_t dpu, const Ticket& ticket, const Places& places,
                     size_t pass) {
  const auto written_by = [&](size_t number) {
    if (number + 1 == ticket.task.passes.size()) return places.output;
    return places.between + (number % 2 == 0 ? 0 : ticket.footprint.even);
  };
  const int64_t input =
      pass == 0 ? ticket.resident_offset.value_or(places.input) : written_by(pass - 1);
  const FlJob job{.input = static_cast<uint32_t>(input),
                  .output = static_cast<uint32_t>(written_by(pass))};
  add_job(step, dpu, job, ticket.task.passes[pass].parameters);
}

}  // namespace feedline::pim
