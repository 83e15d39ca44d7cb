#include "executors/pim/host/rank_driver.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"

namespace feedline::pim {
namespace {

/// A transfer has the same length for all its DPUs, so shorter buffers are padded. It is split
/// rather than carry more than this many bytes per useful byte.
constexpr double kMaxPadding = 1.5;

/// Returns the end of the longest transfer from `first` whose padding stays within kMaxPadding.
/// `ascending` holds the buffers' lengths.
int64_t chunk_end(std::span<const int64_t> ascending, int64_t first) {
  const auto active = std::span(std::ranges::upper_bound(ascending, first), ascending.end());
  int64_t end = first;
  int64_t shorter_bytes = 0;
  for (int64_t shorter = 0; shorter < std::ssize(active); ++shorter) {
    const int64_t length = active[shorter] - first;
    const int64_t useful = shorter_bytes + length * (std::ssize(active) - shorter);
    const int64_t padded = length * std::ssize(active);
    if (static_cast<double>(padded) > kMaxPadding * static_cast<double>(useful)) break;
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
void RankDriver::run_callback(const QueuedTask& queued, Call call) {
  if (cancelled_) fail<DeviceError>("Pim: the round was cancelled");
  try {
    call();
  } catch (const std::exception& error) {
    report_.errors[&queued] = error.what();
  }
}

void RankDriver::run_round(const Assignment& assignment) {
  const Round round(assignment, loaded_);
  if (round.phases().empty()) return;
  const auto each_task = [&](auto visit) {
    for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
      for (size_t position = 0; position < assignment[dpu].size(); ++position) {
        visit(dpu, *assignment[dpu][position], round.layouts()[dpu].offsets[position]);
      }
    }
  };

  Buffers buffers = make_buffers(round, &Round::DpuLayout::inbound_bytes);
  std::ranges::fill(buffers.bytes, 0);
  for (size_t dpu = 0; dpu < assignment.size(); ++dpu) {
    std::ranges::copy(round.layouts()[dpu].jobs, buffers.of(dpu));
  }
  each_task([&](size_t dpu, const QueuedTask& queued, const Round::Offsets& offsets) {
    if (!queued.sends_input || !queued.task.write_input) return;
    const std::span input(buffers.of(dpu) + offsets.input, queued.task.input_bytes);
    run_callback(queued, [&] { queued.task.write_input(input); });
  });
  if (!report_.errors.empty()) return;

  ++report_.work.rounds;
  load(round.phases()[0].program);  // Without a program, libdpu cannot name the MRAM heap.
  transfer(Direction::kToDpus, 0, buffers);
  for (const Round::Phase& phase : round.phases()) {
    for (auto& [dpu, cause] : launch(phase.program, phase.launches)) {
      report_.faults.emplace(dpu, RoundReport::Fault{std::move(cause)});
    }
  }
  buffers = make_buffers(round, &Round::DpuLayout::output_bytes);
  transfer(Direction::kFromDpus, round.outputs_offset(), buffers);
  if (!report_.faults.empty()) probe();

  each_task([&](size_t dpu, const QueuedTask& queued, const Round::Offsets& offsets) {
    if (report_.faults.contains(static_cast<int>(dpu)) || !queued.task.read_output) return;
    const std::span<const uint8_t> output(buffers.of(dpu) + offsets.output - round.outputs_offset(),
                                          queued.task.passes.back().output_bytes);
    run_callback(queued, [&] { queued.task.read_output(output); });
  });
  report_.ran = true;
}

RankDriver::Buffers RankDriver::make_buffers(const Round& round,
                                             int64_t Round::DpuLayout::* length) {
  Buffers buffers;
  for (const Round::DpuLayout& layout : round.layouts()) buffers.lengths.push_back(layout.*length);
  std::vector<int64_t> ascending = buffers.lengths;
  std::ranges::sort(ascending);
  for (int64_t first = 0; first < ascending.back(); first = buffers.chunks.back().end) {
    buffers.chunks.push_back({first, chunk_end(ascending, first)});
  }
  int64_t total = 0;
  for (const int64_t useful : buffers.lengths) {
    buffers.starts.push_back(total);
    if (useful > 0)
      total += std::ranges::lower_bound(buffers.chunks, useful, {}, &Buffers::Chunk::end)->end;
  }
  if (std::ssize(staging_) < total) {
    staging_ = {};
    staging_.resize(total + total / 4);
  }
  buffers.bytes = std::span(staging_).first(total);
  return buffers;
}

void RankDriver::transfer(Direction direction, int64_t offset, Buffers& buffers) {
  Traffic& traffic = report_.work.traffic;
  for (const auto [first, end] : buffers.chunks) {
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
  // A launch starts the whole rank, so DPUs that are known to be dead fault again.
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
