#include "executors/sharing/shared_batch_table.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>

#include "core/fail.h"
#include "core/threads/clock.h"
#include "io/file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;

constexpr int kMostMembers = 128;
constexpr int kClaims = 1024;
// The jobs of a hyperparameter search start at about the same time, so for this long the first job
// keeps its batches for those that have yet to join.
constexpr auto kLatecomersExpected = 60s;
constexpr auto kLivenessCheckInterval = 50ms;
// The unwanted buffers that are kept for reuse, for each member. Those still in use count too.
constexpr int64_t kSpareBuffers = 4;
constexpr int64_t kLeastReserved = 1 << 20;
constexpr double kNever = INFINITY;

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

/// The start of the file, which is all zeros at first. Each member locks the byte at its number,
/// and the holder of a batch locks its buffer's first byte. The kernel drops a dead process's
/// locks.
struct SharedBatchTable::Layout {
  struct Claim {
    uint64_t id;
    int member;
    Clock::time_point since;
  };
  struct SharedBuffer {
    Name name;          ///< Its id is 0 until the batch is complete.
    int writer;         ///< The number of the member that is writing, plus 1, or else 0.
    int64_t bytes;      ///< The size of the batch.
    int64_t allocated;  ///< The size of its pages, which are kept since reusing them is quicker.
  };

  pthread_mutex_t mutex;
  Clock::time_point opened;
  std::atomic<uint32_t> changes;
  std::array<std::atomic<bool>, kMostMembers> is_member;
  std::array<std::atomic<double>, kMostMembers> positions;
  std::array<Claim, kClaims> claims;
  std::array<SharedBuffer, kSharedBuffers> buffers;
};

class SharedBatchTable::Lock {
 public:
  explicit Lock(SharedBatchTable& member) : mutex_(member.layout_->mutex) {
    // A process that is stopped while it holds the mutex costs each of the others one wait.
    const timespec deadline = to_timespec(std::chrono::system_clock::now().time_since_epoch() +
                                          (member.lock_timed_out_ ? 0ms : 250ms));
    int result = pthread_mutex_timedlock(&mutex_, &deadline);
    // The owner may have died at any point, but changes are ordered so that the table stays valid.
    if (result == EOWNERDEAD) result = pthread_mutex_consistent(&mutex_);
    is_held_ = result == 0;
    member.lock_timed_out_ = !is_held_;
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (is_held_) pthread_mutex_unlock(&mutex_);
  }

  explicit operator bool() const { return is_held_; }

 private:
  pthread_mutex_t& mutex_;
  bool is_held_;
};

std::shared_ptr<SharedBatchTable::Layout> SharedBatchTable::map(const Descriptor& file) {
  void* start = mmap(nullptr, sizeof(Layout), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) fail<Error>("memory cannot be shared: {}", system_message());
  return {static_cast<Layout*>(start), [](Layout* mapped) { munmap(mapped, sizeof(Layout)); }};
}

void SharedBatchTable::set_up(const Descriptor& file) {
  if (ftruncate(file.get(), offset_of_buffer(kSharedBuffers)) != 0) {
    fail<Error>("memory cannot be shared: {}", system_message());
  }
  const std::shared_ptr<Layout> layout = map(file);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&layout->mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  layout->opened = Clock::now();
}

SharedBatchTable::SharedBatchTable(uint64_t key, int64_t budget)
    : file_(largest_file_allowed() >= offset_of_buffer(kSharedBuffers)
                ? fmt::format("batches-{:016x}", key)
                : throw Error("the size of files is limited (ulimit -f)"),
            set_up),
      layout_(map(file_.descriptor())),
      mappings_(std::make_shared<BufferMappings>(file_.descriptor(),
                                                 std::min(budget, kSharedBufferBytes))),
      budget_(budget) {
  const Lock lock(*this);
  if (!lock) throw Error("a stopped job holds the shared memory");
  while (!try_lock(file_.descriptor(), ++member_, Access::kExclusive)) {
    if (member_ + 1 == kMostMembers) fail<Error>("{} jobs share already", kMostMembers);
  }
  forget(member_);
  layout_->positions[member_] = kNever;
  layout_->is_member[member_] = true;
}

SharedBatchTable::~SharedBatchTable() {
  leave();
  const Lock lock(*this);
  if (!lock) return;
  forget_dead_members();
  // A batch that is still in use keeps the file alive, so free the other batches now.
  for (int buffer = 0; buffer < kSharedBuffers && members() == 0; ++buffer) {
    const Layout::SharedBuffer& held = layout_->buffers[buffer];
    if (held.allocated > 0 && held.writer == 0 && !mappings_->is_in_use(buffer)) {
      free_buffer(buffer);
    }
  }
}

// The member's number stays locked until the file is closed, as a Writer may still be writing.
void SharedBatchTable::leave() {
  if (has_left_.exchange(true)) return;
  layout_->is_member[member_] = false;
  wake();
}

void SharedBatchTable::move_to(double position) { layout_->positions[member_] = position; }

SharedBatchTable::Answer SharedBatchTable::ask(const Name& name, const ClaimPolicy& policy) {
  const Lock lock(*this);
  const Status if_absent = policy.may_claim ? Status::kYours : Status::kPending;
  if (!lock) return {if_absent};
  forget_dead_members();
  for (int buffer = 0; buffer < kSharedBuffers; ++buffer) {
    if (layout_->buffers[buffer].name.id != name.id) continue;
    std::optional<Array> block = mappings_->borrow(buffer, layout_->buffers[buffer].bytes);
    return block ? Answer{Status::kReady, std::move(*block)} : Answer{Status::kYours};
  }
  const auto is_valid = [&](const Layout::Claim& claim) {
    return claim.id != 0 && layout_->is_member[claim.member];
  };
  auto* claim = std::ranges::find(layout_->claims, name.id, &Layout::Claim::id);
  if (claim == layout_->claims.end()) {
    claim = std::ranges::find_if_not(layout_->claims, is_valid);
  } else if (is_valid(*claim) && claim->member != member_ &&
             (!policy.claim_timeout || Clock::now() - claim->since < *policy.claim_timeout)) {
    return {Status::kPending};
  }
  if (policy.may_claim && claim != layout_->claims.end()) *claim = {name.id, member_, Clock::now()};
  return {if_absent};
}

SharedBatchTable::Writer::~Writer() {
  if (buffer_ < 0) return;
  if (const Lock lock(*table_); lock) table_->layout_->buffers[buffer_].writer = 0;
}

bool SharedBatchTable::Writer::make_room(int64_t bytes) {
  if (bytes > std::min(table_->budget_, kSharedBufferBytes)) {
    table_->is_too_small_ = true;
    return false;
  }
  const Lock lock(*table_);
  if (!lock || table_->has_left_) return false;
  table_->forget_dead_members();
  const int number = table_->find_room(name_, bytes, buffer_);
  if (number < 0) return false;
  buffer_ = number;
  Layout::SharedBuffer& buffer = table_->layout_->buffers[number];
  buffer.name.id = 0;
  buffer.writer = table_->member_ + 1;
  buffer.allocated = std::max(buffer.allocated, bytes);
  return true;
}

std::shared_ptr<void> SharedBatchTable::Writer::reserve(int64_t bytes) {
  const int64_t offset = aligned_offset(reserved_);
  if (bytes < kLeastReserved || !make_room(offset + bytes)) return nullptr;
  char* const start = table_->mappings_->for_writing(buffer_, offset + bytes);
  if (start == nullptr) return nullptr;
  start_ = start;
  reserved_ = offset + bytes;
  return {shared_from_this(), start + offset};
}

Array SharedBatchTable::Writer::publish(const Packer& batch) {
  bool is_whole = make_room(batch.size());
  batch.for_each_piece([&](int64_t offset, std::string_view piece) {
    is_whole =
        is_whole && write_at(table_->file_.descriptor(), offset_of_buffer(buffer_) + offset, piece);
  });
  std::optional<Array> block;
  if (const Lock lock(*table_); lock) {
    if (is_whole) {
      Layout::SharedBuffer& buffer = table_->layout_->buffers[buffer_];
      buffer.bytes = batch.size();
      buffer.name.position = name_.position;
      std::atomic_signal_fence(std::memory_order_release);
      buffer.name.id = name_.id;
      if (reserved_ > 0) block = table_->mappings_->borrow(buffer_, buffer.bytes);
    }
    table_->drop_claim(name_);
  }
  table_->wake();
  return block ? *block : reserved_ > 0 ? batch.block() : Array();
}

void SharedBatchTable::abandon(const Name& name) {
  if (const Lock lock(*this); lock) drop_claim(name);
  wake();
}

void SharedBatchTable::drop_claim(const Name& name) {
  for (Layout::Claim& claim : layout_->claims) {
    if (claim.id == name.id && claim.member == member_) claim.id = 0;
  }
}

void SharedBatchTable::forget(int member) {
  for (Layout::Claim& claim : layout_->claims) {
    if (claim.member == member) claim.id = 0;
  }
  for (Layout::SharedBuffer& buffer : layout_->buffers) {
    if (buffer.writer == member + 1) buffer.writer = 0;
  }
  layout_->is_member[member] = false;
}

void SharedBatchTable::forget_dead_members() {
  if (Clock::now() - last_liveness_check_ < kLivenessCheckInterval) return;
  last_liveness_check_ = Clock::now();
  for (int member = 0; member < kMostMembers; ++member) {
    if (member != member_ && layout_->is_member[member] && !is_locked(file_.descriptor(), member)) {
      forget(member);
    }
  }
}

int SharedBatchTable::members() const {
  return static_cast<int>(std::count(layout_->is_member.begin(), layout_->is_member.end(), true));
}

// Returns how many samples the nearest member has to go until it needs the batch at `position`.
double SharedBatchTable::distance_until_needed(double position, int except) const {
  double nearest = kNever;
  for (int member = 0; member < kMostMembers; ++member) {
    if (member == except || !layout_->is_member[member]) continue;
    const double gap = position - layout_->positions[member];
    if (gap >= 0) nearest = std::min(nearest, gap);
  }
  return nearest;
}

// When memory is short, evict the batch that is needed furthest in the future. A slow job then
// cannot crowd out those that keep in step.
int SharedBatchTable::find_room(const Name& name, int64_t bytes, int chosen) {
  struct Candidate {
    double wait;
    bool is_mapped;
    double age;
    int buffer;
  };
  const auto& buffers = layout_->buffers;
  std::vector<Candidate> candidates;
  int64_t allocated = 0;
  int unused = -1;
  for (int number = 0; number < kSharedBuffers; ++number) {
    const Layout::SharedBuffer& buffer = buffers[number];
    allocated += buffer.allocated;
    if (buffer.allocated == 0 && unused < 0) unused = number;
    if (buffer.allocated == 0 || buffer.writer != 0) continue;
    const double wait =
        buffer.name.id == 0 ? kNever : distance_until_needed(buffer.name.position, -1);
    candidates.push_back({wait, mappings_->has_written(number), -buffer.name.position, number});
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& it) { return std::tuple(it.wait, it.is_mapped, it.age); });
  const auto take_unless_sooner = [&](double wait) {
    while (!candidates.empty() && candidates.back().wait >= wait) {
      const int buffer = candidates.back().buffer;
      candidates.pop_back();
      if (!mappings_->is_in_use(buffer)) return buffer;
    }
    return -1;
  };
  const auto free_one = [&](double wait) {
    const int buffer = take_unless_sooner(wait);
    if (buffer < 0) return false;
    allocated -= buffers[buffer].allocated;
    free_buffer(buffer);
    return true;
  };

  const double wait = distance_until_needed(name.position, member_);
  if (chosen < 0 && wait == kNever) {
    const bool is_early = Clock::now() - layout_->opened <= kLatecomersExpected;
    if (!is_early) free_one(kNever);
    return is_early && members() == 1 && allocated + bytes <= budget_ ? unused : -1;
  }
  if (chosen < 0) chosen = take_unless_sooner(kNever);
  if (chosen < 0 && unused >= 0 && allocated + bytes <= budget_) chosen = unused;
  if (chosen < 0) chosen = take_unless_sooner(wait);
  if (chosen < 0) return -1;
  const auto spares = std::ranges::count(candidates, kNever, &Candidate::wait);
  if (wait != kNever && spares > kSpareBuffers * members()) free_one(kNever);
  while (allocated + std::max<int64_t>(bytes - buffers[chosen].allocated, 0) > budget_) {
    if (!free_one(wait)) return -1;
  }
  return chosen;
}

void SharedBatchTable::free_buffer(int buffer) {
  layout_->buffers[buffer].name.id = 0;
  fallocate(file_.descriptor().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            offset_of_buffer(buffer), kSharedBufferBytes);
  layout_->buffers[buffer].allocated = 0;
}

uint32_t SharedBatchTable::changes() const { return layout_->changes; }

void SharedBatchTable::wait(uint32_t changes_seen, Duration timeout) const {
  const timespec limit = to_timespec(timeout);
  syscall(SYS_futex, &layout_->changes, FUTEX_WAIT, changes_seen, &limit);
}

void SharedBatchTable::wake() const {
  ++layout_->changes;
  syscall(SYS_futex, &layout_->changes, FUTEX_WAKE, INT32_MAX);
}

}  // namespace feedline
