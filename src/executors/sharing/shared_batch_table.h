#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "core/packing.h"
#include "executors/sharing/buffer_mappings.h"
#include "store/memory_file.h"

namespace feedline {

/// A table in shared memory, in which the jobs on one machine claim batches and publish them for
/// each other. Each object is one member of the group. No method waits long for another member,
/// and any failure only causes a batch to be made twice. Any thread may use it, but a forked child
/// may not.
class SharedBatchTable {
 public:
  using Duration = std::chrono::steady_clock::duration;

  struct Name {
    uint64_t id = 0;  ///< Never 0.
    /// The number of samples that come before the batch, over all epochs.
    double position = 0;
  };

  enum class Status : uint8_t {
    kReady,    ///< The answer has the batch.
    kYours,    ///< The caller must publish the batch with a Writer, or `abandon` it.
    kPending,  ///< The caller must ask again later.
  };
  struct Answer {
    Status status;
    /// The packed batch. Writes to it stay private, and it does not change while it is held.
    Array block = {};
  };
  struct ClaimPolicy {
    bool may_claim;
    /// The age at which another member's claim is allocated over. By default it never is.
    std::optional<Duration> claim_timeout;
  };

  /// Writes one claimed batch into shared memory. One thread at a time may use it.
  class Writer : public std::enable_shared_from_this<Writer> {
   public:
    Writer(std::shared_ptr<SharedBatchTable> table, Name name)
        : table_(std::move(table)), name_(name) {}
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer();

    /// Returns shared memory in which to build an array, or null. The consumer must not get this
    /// memory, since other members would see its writes.
    std::shared_ptr<void> reserve(int64_t bytes);
    /// Returns all the memory that has been reserved.
    std::string_view reserved() const { return {start_, static_cast<size_t>(reserved_)}; }
    /// Publishes the batch and ends the claim. If memory was reserved, it returns a private view of
    /// the batch, as `ask` does.
    Array publish(const Packer& batch);

   private:
    bool make_room(int64_t bytes);

    std::shared_ptr<SharedBatchTable> table_;
    Name name_;
    int buffer_ = -1;
    char* start_ = nullptr;
    int64_t reserved_ = 0;
  };

  /// Joins the table that has this key, or creates it. `budget` is in bytes. Throws Error.
  SharedBatchTable(uint64_t key, int64_t budget);
  SharedBatchTable(const SharedBatchTable&) = delete;
  SharedBatchTable& operator=(const SharedBatchTable&) = delete;
  ~SharedBatchTable();

  /// Tells the other members that this one needs no batch before `position`.
  void move_to(double position);
  /// Looks up a batch, and claims it if no other member has.
  Answer ask(const Name& name, const ClaimPolicy& policy);
  void abandon(const Name& name);
  /// Gives up this member's claims and its membership. It publishes nothing afterwards.
  void leave();

  int members() const;
  /// Whether a batch was larger than the whole budget.
  bool is_too_small() const { return is_too_small_; }

  /// Counts published batches, abandoned claims and calls to `wake`.
  uint32_t changes() const;
  void wait(uint32_t changes_seen, Duration timeout) const;
  void wake() const;

 private:
  struct Layout;
  class Lock;

  static std::shared_ptr<Layout> map(const Descriptor& file);
  static void set_up(const Descriptor& file);

  // The caller of these must hold the lock.
  void forget(int member);
  void forget_dead_members();
  void drop_claim(const Name& name);
  double distance_until_needed(double position, int except) const;
  /// Returns a buffer that may grow to `bytes`, or -1. It is `chosen` unless that is -1.
  int find_room(const Name& name, int64_t bytes, int chosen);
  void free_buffer(int buffer);

  MemoryFile file_;
  std::shared_ptr<Layout> layout_;
  std::shared_ptr<BufferMappings> mappings_;
  const int64_t budget_;
  int member_ = -1;
  std::atomic<bool> has_left_ = false;
  std::atomic<bool> lock_timed_out_ = false;
  std::atomic<bool> is_too_small_ = false;
  std::chrono::steady_clock::time_point last_liveness_check_;
};

}  // namespace feedline
