#include "executors/pim/host/rank_driver.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace feedline::pim {
namespace {

/// One transfer has one length. It may carry this much for each useful byte before it is split.
constexpr double kMostPadding = 1.5;

/// Where the transfer that starts at `first` ends: as far on as its padding allows.
int64_t slab_end(std::span<const int64_t> ascending, int64_t first) {
  const auto active = std::span(std::ranges::upper_bound(ascending, first), ascending.end());
  int64_t end = first;
  int64_t shorter_bytes = 0;
  for (int64_t shorter = 0; shorter < std::ssize(active); ++shorter) {
    const int64_t length = active[shorter] - first;
    const int64_t useful = shorter_bytes + length * (std::ssize(active) - shorter);
    const int64_t padded = length * std::ssize(active);
    if (static_cast<double>(padded) > kMostPadding * static_cast<double>(useful)) break;
    end = active[shorter];
    shorter_bytes += length;
  }
  return end;
}

}  // namespace

RankDriver::RankDriver(std::unique_ptr<Rank> rank) : rank_(std::move(rank)), dead_(rank_->size()) {}

void RankDriver::cancel() {
  cancelled_ = true;
  rank_->cancel();
}

RoundReport RankDriver::run(const Assignment& assignment) {
  try {
    run_round(assignment);
  } catch (const std::exception& error) {
    report_.loss = error.what();
  }
  return std::exchange(report_, {});
}

template <typename Call>
void RankDriver::call_task(const Ticket& ticket, Call call) {
  if (cancelled_) fail<DeviceError>("Pim: the round was cancelled");
  try {
    call();
  } catch (const std::exception& error) {
    report_.errors[&ticket] = error.what();
  }
}

void RankDriver::run_round(const Assignment& assignment) {
  const Round round(assignment, loaded_);
  if (round.steps().empty()) return;
  const auto each_task = [&](auto visit) {
    for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
      for (size_t position = 0; position < assignment[dpu].size(); ++position) {
        visit(dpu, *assignment[dpu][position], round.lanes()[dpu].places[position]);
      }
    }
  };

  Buffers buffers = make_buffers(round, &Round::Lane::inbound_bytes);
  std::ranges::fill(buffers.bytes, 0);
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    std::ranges::copy(round.lanes()[dpu].jobs, buffers.of(dpu));
  }
  each_task([&](size_t dpu, const Ticket& ticket, const Round::Places& places) {
    if (!ticket.sends_input || !ticket.task.write_input) return;
    const std::span input(buffers.of(dpu) + places.input, ticket.task.input_bytes);
    call_task(ticket, [&] { ticket.task.write_input(input); });
  });
  if (!report_.errors.empty()) return;

  ++report_.work.rounds;
  load(round.steps()[0].program);  // Without a program, libdpu cannot name the MRAM heap.
  move(Direction::kToDpus, 0, buffers);
  for (const Round::Step& step : round.steps()) {
    for (auto& [dpu, cause] : launch(step.program, step.launches)) {
      report_.faults.emplace(dpu, RoundReport::Fault{std::move(cause)});
    }
  }
  buffers = make_buffers(round, &Round::Lane::output_bytes);
  move(Direction::kFromDpus, round.outputs_offset(), buffers);
  if (!report_.faults.empty()) probe();

  each_task([&](size_t dpu, const Ticket& ticket, const Round::Places& places) {
    if (report_.faults.contains(static_cast<int>(dpu)) || !ticket.task.read_output) return;
    const std::span<const uint8_t> output(buffers.of(dpu) + places.output - round.outputs_offset(),
                                          ticket.task.passes.back().output_bytes);
    call_task(ticket, [&] { ticket.task.read_output(output); });
  });
  report_.ran = true;
}

RankDriver::Buffers RankDriver::make_buffers(const Round& round, int64_t Round::Lane::* length) {
  Buffers buffers;
  for (const Round::Lane& lane : round.lanes()) buffers.lengths.push_back(lane.*length);
  std::vector<int64_t> ascending = buffers.lengths;
  std::ranges::sort(ascending);
  for (int64_t first = 0; first < ascending.back(); first = buffers.slabs.back().end) {
    buffers.slabs.push_back({first, slab_end(ascending, first)});
  }
  int64_t total = 0;
  for (const int64_t useful : buffers.lengths) {
    buffers.starts.push_back(total);
    if (useful > 0)
      total += std::ranges::lower_bound(buffers.slabs, useful, {}, &Buffers::Slab::end)->end;
  }
  if (std::ssize(staging_) < total) {
    staging_ = {};
    staging_.resize(total + total / 4);
  }
  buffers.bytes = std::span(staging_).first(total);
  return buffers;
}

void RankDriver::move(Direction direction, int64_t offset, Buffers& buffers) {
  Traffic& traffic = report_.work.traffic;
  for (const auto [first, end] : buffers.slabs) {
    std::vector<uint8_t*> pointers(buffers.lengths.size());
    int dpus = 0;
    int64_t useful = 0;
    for (size_t dpu = 0; dpu < pointers.size(); ++dpu) {
      if (buffers.lengths[dpu] <= first) continue;
      pointers[dpu] = buffers.of(dpu) + first;
      useful += std::min(buffers.lengths[dpu], end) - first;
      ++dpus;
    }
    rank_->transfer(direction, kMramHeap, offset + first, end - first, pointers);
    (direction == Direction::kToDpus ? traffic.to_dpus : traffic.from_dpus)
        .add(end - first, dpus, rank_->size(), useful);
  }
}

void RankDriver::load(std::string_view program) {
  if (program == loaded_) return;
  const Program& found = find_program(program);
  rank_->load(found);
  loaded_ = found.name;
  launches_.assign(rank_->size(), {});
  constexpr int64_t kIramBytes = 6 * kIramInstructions;
  const int dpus = rank_->size();
  report_.work.traffic.program_loads.add(kIramBytes, dpus, dpus, kIramBytes * dpus);
}

std::vector<DpuFault> RankDriver::launch(std::string_view program, std::vector<FlLaunch> launches) {
  load(program);
  Work& work = report_.work;
  std::vector<uint8_t*> changed(launches.size());
  int count = 0;
  for (size_t dpu = 0; dpu < launches.size(); ++dpu) {
    if (report_.faults.contains(static_cast<int>(dpu))) launches[dpu] = {};
    if (std::memcmp(&launches[dpu], &launches_[dpu], sizeof(FlLaunch)) == 0) continue;
    launches_[dpu] = launches[dpu];
    changed[dpu] = reinterpret_cast<uint8_t*>(&launches_[dpu]);
    ++count;
  }
  if (count > 0) {
    constexpr int64_t kBytes = sizeof(FlLaunch);
    rank_->transfer(Direction::kToDpus, "launch", 0, kBytes, changed);
    work.traffic.to_dpus.add(kBytes, count, rank_->size(), kBytes * count);
  }
  LaunchResult result = rank_->launch();
  ++work.traffic.launches;
  work.counters += result.counters;
  work.makespan_cycles += result.makespan_cycles;
  work.occupied_cycles += result.makespan_cycles * rank_->size();
  // A launch starts the whole rank, and so the dead too.
  std::erase_if(result.faults, [&](const DpuFault& fault) { return dead_[fault.dpu]; });
  return std::move(result.faults);
}

void RankDriver::probe() {
  for (const auto& [dpu, fault] : report_.faults) rank_->reset(dpu);
  loaded_ = {};  // The load resets what the fault left behind in WRAM.
  for (auto& [dpu, cause] : launch(kKeepResident, std::vector<FlLaunch>(rank_->size()))) {
    report_.faults[dpu] = {std::move(cause), true};
    dead_[dpu] = true;
  }
}

}  // namespace feedline::pim
