#pragma once

#include <array>
#include <atomic>
#include <unordered_map>

#include "executors/cuda/host/allocation.h"
#include "executors/cuda/host/gpu_program.h"

namespace feedline::cuda {

/// The memory that a Launcher works in.
struct Workspace {
  static constexpr size_t kSlots = 3;

  /// The size of each slot, which is a pinned buffer on the host and an equal one on the GPU.
  size_t slot_bytes;
  size_t scratch_bytes;

  /// Returns the workspace for a loader whose limit on GPU memory is `cap`.
  static Workspace within(int64_t cap);
  size_t gpu_bytes() const { return kSlots * slot_bytes + scratch_bytes; }
  /// Returns whether there is room for a program, of whose output `readback_bytes` are copied back.
  bool fits(const GpuProgram& program, size_t readback_bytes = 0) const;
};

struct Counts {
  std::atomic<int64_t> launches = 0;
  std::atomic<int64_t> bytes_to_gpu = 0;
  std::atomic<int64_t> bytes_from_gpu = 0;
};

/// Runs GpuPrograms in groups. A group is as many programs as fit one slot of the workspace. It
/// takes a few large copies over the bus, and one launch for each kind of pass. One group is filled
/// while another is copied and a third computes. Only one thread may use a Launcher.
class Launcher {
 public:
  using Receiver = std::function<void(const uint8_t* output)>;

  Launcher(std::shared_ptr<const Streams> streams, Workspace workspace, Counts& counts);
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  ~Launcher() { abandon(); }

  // The next three add work to the current group, and do not keep their arguments. A program must
  // fit the workspace.
  void run(const GpuProgram& program, void* output);
  /// Runs a program, and passes its output of `bytes` to `receive`, during a later call of any
  /// method.
  void read_back(const GpuProgram& program, size_t bytes, Receiver receive);
  /// Copies bytes of any size to the GPU.
  void upload(std::span<const uint8_t> bytes, void* to);
  /// Makes work that is added later run after the work that was added before.
  void barrier() { ++stage_; }

  /// Starts the current group. All work that was added is then queued in the compute stream.
  void flush();
  /// Waits for the oldest group that has receivers, and calls them. Returns false if there is none.
  bool receive_oldest();
  /// Recovers from an error: waits for the GPU, and drops the current group and all receivers.
  void abandon() noexcept;

 private:
  /// A staging block, and the offset in a slot on the GPU to which it is copied.
  struct PlacedBlock {
    std::shared_ptr<const StagingBlock> block;
    size_t offset;
    // The range of the block that the group uses. The rest belongs to other groups.
    size_t begin = SIZE_MAX;
    size_t end = 0;
  };
  struct Slot {
    std::shared_ptr<void> pinned;
    std::unique_ptr<Allocation> on_gpu;
    Event finished;
    /// The callbacks for outputs that are read back, each with its output's offset.
    std::vector<std::pair<size_t, Receiver>> receivers;
    /// These are held until the GPU has copied them.
    std::vector<PlacedBlock> staged;

    uint8_t* host() const { return static_cast<uint8_t*>(pinned.get()); }
  };
  struct Job {
    const KernelInfo* kernel;
    int64_t blocks;
    size_t offset;  ///< The job's offset in `job_bytes_`.
  };
  /// The jobs of one program that have not been launched, as indices into `jobs_`.
  struct JobRange {
    size_t next;
    size_t end;
    int stage;
  };
  struct PlannedLaunch {
    const KernelInfo* kernel;
    int blocks;
    Launch jobs;
  };

  Slot& slot() { return slots_[groups_started_ % slots_.size()]; }
  void make_room(const GpuProgram& program, size_t readback_bytes);
  void add(const GpuProgram& program, void* output);
  /// Returns the program's staging block if the current group already has it, or null.
  PlacedBlock* find_block(const GpuProgram& program);
  // These two take `bytes` from the front or from the end of the slot, and return their offset.
  size_t take(size_t bytes);
  size_t take_from_end(size_t bytes);
  PlannedLaunch plan_launch(std::span<JobRange> ranges);
  void finish(Slot& slot);
  void clear_group();

  std::shared_ptr<const Streams> streams_;
  Driver& driver_;
  Workspace workspace_;
  Counts& counts_;
  std::array<Slot, Workspace::kSlots> slots_;
  size_t groups_started_ = 0;
  /// All groups reuse this scratch memory, in the compute stream's order. It grows as needed.
  std::unique_ptr<Allocation> scratch_;
  size_t scratch_capacity_ = 0;

  // The state of the current group. Inputs fill its slot from the front. Staging blocks, and
  // outputs that are read back, fill it from the end.
  size_t written_ = 0;
  /// The bytes set aside for job tables, which are written when the group starts.
  size_t table_bytes_ = 0;
  size_t end_bytes_ = 0;
  size_t scratch_used_ = 0;
  int stage_ = 0;
  std::unordered_map<uint64_t, size_t> constants_;
  std::vector<JobRange> ranges_;
  std::vector<Job> jobs_;
  std::vector<uint8_t> job_bytes_;
  std::vector<uint8_t*> starts_;
};

}  // namespace feedline::cuda
