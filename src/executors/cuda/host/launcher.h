#pragma once

#include <array>
#include <atomic>
#include <unordered_map>

#include "executors/cuda/host/allocation.h"
#include "executors/cuda/host/recipe.h"

namespace feedline::cuda {

/// How much memory an executor works in.
struct Workspace {
  static constexpr size_t kSlots = 3;

  /// Of each slot, which is pinned on the host and has a twin on the GPU.
  size_t slot_bytes;
  size_t scratch_bytes;

  /// Its share of a loader's cap.
  static Workspace within(int64_t cap);
  size_t gpu_bytes() const { return kSlots * slot_bytes + scratch_bytes; }
  /// Whether it can run a recipe of which `fetched` bytes come back.
  bool fits(const Recipe& recipe, size_t fetched = 0) const;
};

struct Counts {
  std::atomic<int64_t> launches = 0;
  std::atomic<int64_t> bytes_to_gpu = 0;
  std::atomic<int64_t> bytes_from_gpu = 0;
};

/// Runs recipes in *flights*: as many as the workspace holds, with one copy over the bus and a
/// launch for each kind of pass. One flight is filled while another crosses and a third computes.
/// One thread uses it.
class Launcher {
 public:
  using Receiver = std::function<void(const uint8_t* output)>;

  Launcher(std::shared_ptr<const Streams> streams, Workspace workspace, Counts& counts);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher() { abandon(); }

  // These add to the flight, and need nothing of their arguments afterwards. Recipes must fit.
  void run(const Recipe& recipe, void* output);
  /// `receive` is called from a later call of any method.
  void fetch(const Recipe& recipe, size_t bytes, Receiver receive);
  /// Of any size.
  void upload(std::span<const uint8_t> bytes, void* to);
  /// What is added from now on runs after what was added before.
  void barrier() { ++stage_; }

  /// Starts the flight. All that was added is then in the compute stream.
  void flush();
  /// Waits for the oldest flight that has receivers. Returns false if there is none.
  bool receive_oldest();
  /// After an error: waits for the GPU, and drops the flight and all receivers.
  void abandon() noexcept;

 private:
  struct Slot {
    std::shared_ptr<void> pinned;
    std::unique_ptr<Allocation> twin;
    Event finished;
    /// Each with its output's offset.
    std::vector<std::pair<size_t, Receiver>> receivers;

    uint8_t* host() const { return static_cast<uint8_t*>(pinned.get()); }
  };
  struct Job {
    const KernelInfo* kernel;
    int64_t blocks;
    size_t offset;  ///< In job_bytes_.
  };
  /// A recipe's jobs that have not been launched.
  struct Task {
    size_t next;
    size_t end;
    int stage;
  };
  struct PlannedLaunch {
    const KernelInfo* kernel;
    int blocks;
    Launch jobs;
  };

  Slot& slot() { return slots_[flights_ % slots_.size()]; }
  void make_room(const Recipe& recipe, size_t fetched);
  void add(const Recipe& recipe, void* output);
  /// Returns its offset in the slot.
  size_t take(size_t bytes);
  PlannedLaunch plan_launch(std::span<Task> tasks);
  void finish(Slot& slot);
  void clear_flight();

  std::shared_ptr<const Streams> streams_;
  Driver& driver_;
  Workspace workspace_;
  Counts& counts_;
  std::array<Slot, Workspace::kSlots> slots_;
  size_t flights_ = 0;
  /// Flights take turns in it, in the compute stream's order. It grows as they need.
  std::unique_ptr<Allocation> scratch_;
  size_t scratch_capacity_ = 0;

  // The flight. Inputs fill its slot from the front, and outputs to fetch from the back.
  size_t written_ = 0;
  size_t promised_ = 0;
  size_t fetched_ = 0;
  size_t scratch_used_ = 0;
  int stage_ = 0;
  std::unordered_map<uint64_t, size_t> constants_;
  std::vector<Task> tasks_;
  std::vector<Job> jobs_;
  std::vector<uint8_t> job_bytes_;
  std::vector<uint8_t*> starts_;
};

}  // namespace feedline::cuda
