#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>

#include "core/fail.h"
#include "executors/pim/host/rank.h"
#include "executors/pim/simulator/dpu.h"

namespace feedline::pim {
namespace {

/// A counting semaphore for the cores that all ranks share. Locking it takes one core.
class Cores {
 public:
  explicit Cores(int count) : count_(count), free_(count) {}

  int count() const { return count_; }

  void lock() {
    std::unique_lock lock(mutex_);
    released_.wait(lock, [&] { return free_ > 0; });
    --free_;
  }

  void unlock() {
    const std::scoped_lock lock(mutex_);
    ++free_;
    released_.notify_one();
  }

 private:
  int count_;
  int free_;
  std::mutex mutex_;
  std::condition_variable released_;
};

class SimulatedRank final : public Rank {
 public:
  SimulatedRank(int number, int size, std::shared_ptr<Cores> cores, FailureInjector inject)
      : number_(number), dpus_(size), cores_(std::move(cores)), inject_(std::move(inject)) {}

  int size() const override { return static_cast<int>(dpus_.size()); }

  void load(const Program& program) override {
    check_alive();
    auto& image = images_[program.name];
    if (!image) image = std::make_shared<Image>(program.name, program.simulated);
    loaded_ = image;
    for (Dpu& dpu : dpus_) dpu.load(image);
  }

  void transfer(Direction direction, const char* symbol, int64_t offset, int64_t length,
                std::span<uint8_t* const> buffers) override {
    if (buffers.size() != dpus_.size()) {
      fail<Trap>("Pim: a transfer has {} buffers for {} DPUs", buffers.size(), dpus_.size());
    }
    for (size_t dpu = 0; dpu < dpus_.size(); ++dpu) {
      check_alive();
      if (buffers[dpu] == nullptr) continue;
      const std::span<uint8_t> buffer(buffers[dpu], length);
      if (direction == Direction::kToDpus) {
        dpus_[dpu].write(symbol, offset, buffer);
      } else {
        dpus_[dpu].read(symbol, offset, buffer);
      }
    }
  }

  LaunchResult launch() override {
    std::vector<Run> runs(dpus_.size());
    if (inject_) inject_failures(runs);
    check_alive();
    run_all(runs);
    check_alive();
    LaunchResult result;
    for (int dpu = 0; dpu < size(); ++dpu) {
      const Run& run = runs[dpu];
      if (!run.fault.empty()) result.faults.push_back({dpu, run.fault});
      result.counters += run.counters;
      result.makespan_cycles = std::max(result.makespan_cycles, run.counters.cycles);
    }
    return result;
  }

  void cancel() override { dead_ = true; }

 private:
  struct Run {
    Counters counters;
    std::string fault;
  };

  void check_alive() const {
    if (dead_) fail<DeviceError>("Pim: the simulated rank {} does not answer", number_);
  }

  void inject_failures(std::span<Run> runs) {
    for (int dpu = 0; dpu < size(); ++dpu) {
      const Failure failure = inject_(number_, dpu, launches_);
      if (failure == Failure::kDeadRank) dead_ = true;
      if (failure != Failure::kFault) continue;
      runs[dpu].fault = "Pim: an injected fault";
      dpus_[dpu] = {};
      if (loaded_) dpus_[dpu].load(loaded_);
    }
    ++launches_;
  }

  void run_all(std::span<Run> runs) {
    std::atomic<int> next = 0;
    const auto work = [&] {
      for (int dpu = next++; dpu < size() && !dead_; dpu = next++) {
        if (!runs[dpu].fault.empty()) continue;
        const std::scoped_lock core(*cores_);
        try {
          runs[dpu].counters = dpus_[dpu].launch({.cancelled = &dead_});
        } catch (const Trap& trap) {
          runs[dpu].fault = trap.what();
        }
      }
    };
    std::vector<std::future<void>> helpers;  // A future's destructor waits for its thread.
    while (std::ssize(helpers) + 1 < std::min(cores_->count(), size())) {
      helpers.push_back(std::async(std::launch::async, work));
    }
    work();
    for (auto& helper : helpers) helper.get();
  }

  int number_;
  std::vector<Dpu> dpus_;
  std::shared_ptr<Cores> cores_;
  FailureInjector inject_;
  std::map<std::string_view, std::shared_ptr<const Image>> images_;
  std::shared_ptr<const Image> loaded_;
  int64_t launches_ = 0;
  std::atomic<bool> dead_ = false;
};

}  // namespace

Ranks open_simulated_ranks(int dpus, int threads, const FailureInjector& inject) {
  if (std::ranges::any_of(all_programs(),
                          [](const Program& one) { return one.simulated.empty(); })) {
    fail<DeviceError>(
        "Pim: simulate=True needs the DPU programs, and feedline was built without a compiler for "
        "them. Install clang 14 or later and lld (sudo apt-get install clang lld), and build "
        "again");
  }
  const auto cores = std::make_shared<Cores>(std::max(threads, 1));
  Ranks ranks;
  for (int first = 0; first < dpus; first += kDpusPerRank) {
    ranks.push_back(std::make_unique<SimulatedRank>(
        first / kDpusPerRank, std::min(dpus - first, kDpusPerRank), cores, inject));
  }
  return ranks;
}

}  // namespace feedline::pim
