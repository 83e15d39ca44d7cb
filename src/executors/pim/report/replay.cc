#include "executors/pim/report/replay.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/fail.h"

namespace feedline::pim {
namespace {

template <typename Kind, typename... Arguments>
Ranks one_rank(Arguments&&... arguments) {
  Ranks ranks;
  ranks.push_back(std::make_unique<Kind>(std::forward<Arguments>(arguments)...));
  return ranks;
}

/// A rank of one simulated DPU that records the counters of each launch.
class RecordingRank final : public Rank {
 public:
  explicit RecordingRank(std::vector<Counters>& launches)
      : rank_(std::move(open_simulated_ranks(1, 1)[0])), launches_(launches) {}

  int size() const override { return 1; }
  void load(const Program& program) override { rank_->load(program); }
  void cancel() override { rank_->cancel(); }

  void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                std::span<uint8_t* const> buffers) override {
    rank_->transfer(direction, symbol, offset, length, buffers);
  }

  LaunchResult launch() override {
    LaunchResult result = rank_->launch();
    launches_.push_back(result.counters);
    return result;
  }

 private:
  std::unique_ptr<Rank> rank_;
  std::vector<Counters>& launches_;
};

/// Overwrites the start of a replayed pass's parameters, so that the rank can find its counters.
struct Tag {
  const Counters* counters;
};

/// A rank that computes nothing: a launch only returns the recorded counters of its jobs.
class ReplayRank final : public Rank {
 public:
  ReplayRank(int size, const int64_t& job_bytes) : dpus_(size), job_bytes_(job_bytes) {}

  int size() const override { return static_cast<int>(dpus_.size()); }
  void cancel() override {}

  void load(const Program& program) override {
    // The jobs of kKeepResident have no tag. They occur only in a first epoch, and count as free.
    has_tags_ = program.name != kKeepResident;
    for (ReplayDpu& dpu : dpus_) dpu.launch = {};
  }

  void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                std::span<uint8_t* const> buffers) override {
    if (direction == Direction::kFromDpus) return;
    for (size_t number = 0; number < dpus_.size(); ++number) {
      ReplayDpu& dpu = dpus_[number];
      if (buffers[number] == nullptr) continue;
      if (std::string_view(symbol) != kMramHeap) {
        std::memcpy(&dpu.launch, buffers[number], sizeof dpu.launch);
      } else if (offset < job_bytes_) {
        dpu.jobs.resize(job_bytes_);
        std::memcpy(&dpu.jobs[offset], buffers[number], std::min(length, job_bytes_ - offset));
      }
    }
  }

  LaunchResult launch() override {
    LaunchResult result;
    if (!has_tags_) return result;
    for (const ReplayDpu& dpu : dpus_) {
      const Counters counters = dpu.recorded();
      result.counters += counters;
      result.makespan_cycles = std::max(result.makespan_cycles, counters.cycles);
    }
    return result;
  }

 private:
  struct ReplayDpu {
    Counters recorded() const {
      Counters sum;
      size_t offset = launch.first_job;
      for (uint32_t left = launch.job_count; left > 0; --left) {
        FlJob job{};
        Tag tag{};
        std::memcpy(&job, &jobs.at(offset), sizeof job);
        std::memcpy(&tag, &jobs.at(offset + sizeof job), sizeof tag);
        sum += *tag.counters;
        offset += job.bytes;
      }
      return sum;
    }

    FlLaunch launch{};
    std::vector<uint8_t> jobs;
  };

  std::vector<ReplayDpu> dpus_;
  const int64_t& job_bytes_;
  bool has_tags_ = false;
};

class RuntimeReplay final : public Replay {
 public:
  RuntimeReplay(int dpus, const DispatchLimits& limits)
      : longest_round_(limits.longest_round),
        runtime_(one_rank<ReplayRank>(dpus, job_bytes_), limits) {}

  void add(Task task, const Recording& recording) override {
    if (task.passes.size() != recording.passes.size()) {
      fail<DeviceError>("Pim: a task of {} passes was recorded with {}", task.passes.size(),
                        recording.passes.size());
    }
    for (size_t pass = 0; pass < task.passes.size(); ++pass) {
      const Tag tag{&recording.passes[pass]};
      std::vector<uint8_t>& parameters = task.passes[pass].parameters;
      parameters.resize(std::max(parameters.size(), sizeof tag));
      std::memcpy(parameters.data(), &tag, sizeof tag);
    }
    if (task.read_output) {
      task.read_output = [read = std::move(task.read_output),
                          &recording](std::span<const uint8_t>) { read(recording.output); };
    }
    job_bytes_ = std::max(job_bytes_, longest_round_ * Footprint(task).jobs);
    tasks_.push_back(std::move(task));
  }

  void run() override {
    for (const Outcome& outcome : runtime_.run(std::exchange(tasks_, {}))) {
      if (!outcome.done) throw DeviceError(outcome.reason);
    }
  }

  Statistics statistics() const override { return runtime_.statistics(); }

 private:
  int longest_round_;
  /// An upper bound on the bytes of jobs in each DPU's MRAM. The rank stores only that many.
  int64_t job_bytes_ = 0;
  std::vector<Task> tasks_;
  Runtime runtime_;
};

}  // namespace

std::optional<Recording> record(const Task& task) {
  Recording recording{.task = {.input_bytes = task.input_bytes,
                               .resident_key = task.resident_key,
                               .passes = task.passes}};
  Task streamed = task;
  streamed.resident_key.reset();
  streamed.read_output = [&](std::span<const uint8_t> output) {
    recording.output.assign(output.begin(), output.end());
    if (task.read_output) task.read_output(output);
  };
  std::vector<Counters> launches;
  Runtime runtime(one_rank<RecordingRank>(launches), {});
  if (!runtime.run({&streamed, 1})[0].done) return std::nullopt;

  size_t launch = 0;
  std::string_view before;
  for (const Pass& pass : task.passes) {
    const bool same_launch = std::exchange(before, pass.program) == pass.program;
    recording.passes.push_back(same_launch ? Counters{} : launches.at(launch++));
  }
  return recording;
}

std::unique_ptr<Replay> make_replay(int dpus, const DispatchLimits& limits) {
  return std::make_unique<RuntimeReplay>(dpus, limits);
}

}  // namespace feedline::pim
