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

/// Where jobs on one machine say which batches they are making, and leave them for each other.
/// Each object is one member. Nothing here waits for another member for more than a moment, and
/// whatever fails only means that a batch is made twice. Any thread may use it, but no forked
/// child.
class SharedBatchTable {
 public:
  using Duration = std::chrono::steady_clock::duration;

  struct Name {
    uint64_t id = 0;  ///< Never 0.
    /// Its place in the endless stream, in samples.
    double place = 0;
  };

  enum class Status : uint8_t {
    kReady,    ///< Here it is.
    kYours,    ///< Make it, with a Posting, or else `abandon` it.
    kPending,  ///< Ask again.
  };
  struct Answer {
    Status status;
    /// Writes to it stay private, and it does not change while it is held.
    Array block = {};
  };
  struct Offer {
    bool may_claim;
    /// How long another's claim stands, if not for ever.
    std::optional<Duration> patience;
  };

  /// One claimed batch on its way to the others. One thread at a time may use it.
  class Posting : public std::enable_shared_from_this<Posting> {
   public:
    Posting(std::shared_ptr<SharedBatchTable> board, Name name)
        : board_(std::move(board)), name_(name) {}
    Posting(const Posting&) = delete;
    Posting& operator=(const Posting&) = delete;
    ~Posting();

    /// Memory in which an array can be made where the others will read it, or null. It must not
    /// reach the consumer, whose writes they would see.
    std::shared_ptr<void> reserve(int64_t bytes);
    /// All that has been reserved.
    std::string_view begun() const { return {start_, static_cast<size_t>(reserved_)}; }
    /// Ends the claim. If memory was reserved, it returns a block as `ask` does.
    Array post(const Packer& batch);

   private:
    bool make_room(int64_t bytes);

    std::shared_ptr<SharedBatchTable> board_;
    Name name_;
    int shelf_ = -1;
    char* start_ = nullptr;
    int64_t reserved_ = 0;
  };

  /// `budget` is in bytes. Throws Error with the cause.
  SharedBatchTable(uint64_t key, int64_t budget);
  SharedBatchTable(const SharedBatchTable&) = delete;
  SharedBatchTable& operator=(const SharedBatchTable&) = delete;
  ~SharedBatchTable();

  /// Tells the others that nothing before this place is wanted.
  void move_to(double place);
  Answer ask(const Name& name, const Offer& offer);
  void abandon(const Name& name);
  /// Gives up its claims and its seat at once. It then posts nothing.
  void leave();

  int members() const;
  /// Whether a batch was larger than the whole budget.
  bool is_too_small() const { return is_too_small_; }

  /// Counts posts and abandoned claims, and calls to `wake`.
  uint32_t changes() const;
  void wait(uint32_t changes_seen, Duration patience) const;
  void wake() const;

 private:
  struct Layout;
  class Lock;

  static std::shared_ptr<Layout> map(const Descriptor& file);
  static void set_up(const Descriptor& file);

  // These need the lock.
  void forget(int member);
  void forget_the_dead();
  void drop_claim(const Name& name);
  double wait_until_wanted(double place, int except) const;
  /// Where `bytes` fit, which is `chosen` if that is a shelf. Or -1.
  int find_room(const Name& name, int64_t bytes, int chosen);
  void free_shelf(int shelf);

  MemoryFile file_;
  std::shared_ptr<Layout> board_;
  std::shared_ptr<BufferMappings> mappings_;
  const int64_t budget_;
  int seat_ = -1;
  std::atomic<bool> has_left_ = false;
  std::atomic<bool> is_jammed_ = false;
  std::atomic<bool> is_too_small_ = false;
  std::chrono::steady_clock::time_point last_roll_call_;
};

}  // namespace feedline
