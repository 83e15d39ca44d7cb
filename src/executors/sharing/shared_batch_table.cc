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
#include "io/file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kSeats = 128;
constexpr int kClaims = 1024;
// The jobs of a search start about together, so the first keeps its batches for the others.
constexpr auto kLatecomersExpected = 60s;
constexpr auto kRollCallInterval = 50ms;
constexpr int64_t kSpareShelves = 4;  // For each member. Those that are still lent count too.
constexpr int64_t kLeastReserved = 1 << 20;
constexpr double kNever = INFINITY;

timespec to_timespec(std::chrono::nanoseconds time) { return {time / 1s, (time % 1s).count()}; }

}  // namespace

/// The start of the file, all zeros at first. A member locks the byte at its seat's number, and the
/// holder of a batch the first byte of its shelf, so the kernel knows when either is gone.
struct SharedBatchTable::Layout {
  struct Claim {
    uint64_t id;
    int seat;
    Clock::time_point since;
  };
  struct SharedBuffer {
    Name name;      ///< Its id is 0 unless the batch is whole.
    int writer;     ///< A seat, plus 1.
    int64_t bytes;  ///< Of the batch.
    int64_t taken;  ///< Of memory. Writing to pages that are there is much quicker.
  };

  pthread_mutex_t mutex;
  Clock::time_point opened;
  std::atomic<uint32_t> changes;
  std::array<std::atomic<bool>, kSeats> is_seated;
  std::array<std::atomic<double>, kSeats> places;
  std::array<Claim, kClaims> claims;
  std::array<SharedBuffer, kShelves> shelves;
};

class SharedBatchTable::Lock {
 public:
  explicit Lock(SharedBatchTable& member) : mutex_(member.board_->mutex) {
    // A process that is stopped while it holds the mutex costs each of the others one wait.
    const timespec deadline = to_timespec(std::chrono::system_clock::now().time_since_epoch() +
                                          (member.is_jammed_ ? 0ms : 250ms));
    int result = pthread_mutex_timedlock(&mutex_, &deadline);
    // Changes are made in an order in which any first part of them is sound.
    if (result == EOWNERDEAD) result = pthread_mutex_consistent(&mutex_);
    is_held_ = result == 0;
    member.is_jammed_ = !is_held_;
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
  if (ftruncate(file.get(), start_of_shelf(kShelves)) != 0) {
    fail<Error>("memory cannot be shared: {}", system_message());
  }
  const std::shared_ptr<Layout> board = map(file);
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&board->mutex, &attributes);
  pthread_mutexattr_destroy(&attributes);
  board->opened = Clock::now();
}

SharedBatchTable::SharedBatchTable(uint64_t key, int64_t budget)
    : file_(largest_file_allowed() >= start_of_shelf(kShelves)
                ? fmt::format("batches-{:016x}", key)
                : throw Error("the size of files is limited (ulimit -f)"),
            set_up),
      board_(map(file_.descriptor())),
      mappings_(
          std::make_shared<BufferMappings>(file_.descriptor(), std::min(budget, kShelfBytes))),
      budget_(budget) {
  const Lock lock(*this);
  if (!lock) throw Error("a stopped job holds the shared memory");
  while (!try_lock(file_.descriptor(), ++seat_, Access::kExclusive)) {
    if (seat_ + 1 == kSeats) fail<Error>("{} jobs share already", kSeats);
  }
  forget(seat_);
  board_->places[seat_] = kNever;
  board_->is_seated[seat_] = true;
}

SharedBatchTable::~SharedBatchTable() {
  leave();
  const Lock lock(*this);
  if (!lock) return;
  forget_the_dead();
  // A batch that is still held keeps the file, which need not keep the other batches.
  for (int shelf = 0; shelf < kShelves && members() == 0; ++shelf) {
    const Layout::SharedBuffer& held = board_->shelves[shelf];
    if (held.taken > 0 && held.writer == 0 && !mappings_->is_lent(shelf)) {
      free_shelf(shelf);
    }
  }
}

// The seat stays locked until the file is closed, as a `post` may still be writing.
void SharedBatchTable::leave() {
  if (has_left_.exchange(true)) return;
  board_->is_seated[seat_] = false;
  wake();
}

void SharedBatchTable::move_to(double place) { board_->places[seat_] = place; }

SharedBatchTable::Answer SharedBatchTable::ask(const Name& name, const Offer& offer) {
  const Lock lock(*this);
  const Status if_absent = offer.may_claim ? Status::kYours : Status::kPending;
  if (!lock) return {if_absent};
  forget_the_dead();
  for (int shelf = 0; shelf < kShelves; ++shelf) {
    if (board_->shelves[shelf].name.id != name.id) continue;
    std::optional<Array> block = mappings_->borrow(shelf, board_->shelves[shelf].bytes);
    return block ? Answer{Status::kReady, std::move(*block)} : Answer{Status::kYours};
  }
  const auto stands = [&](const Layout::Claim& claim) {
    return claim.id != 0 && board_->is_seated[claim.seat];
  };
  auto* claim = std::ranges::find(board_->claims, name.id, &Layout::Claim::id);
  if (claim == board_->claims.end()) {
    claim = std::ranges::find_if_not(board_->claims, stands);
  } else if (stands(*claim) && claim->seat != seat_ &&
             (!offer.patience || Clock::now() - claim->since < *offer.patience)) {
    return {Status::kPending};
  }
  if (offer.may_claim && claim != board_->claims.end()) *claim = {name.id, seat_, Clock::now()};
  return {if_absent};
}

SharedBatchTable::Posting::~Posting() {
  if (shelf_ < 0) return;
  if (const Lock lock(*board_); lock) board_->board_->shelves[shelf_].writer = 0;
}

bool SharedBatchTable::Posting::make_room(int64_t bytes) {
  if (bytes > std::min(board_->budget_, kShelfBytes)) {
    board_->is_too_small_ = true;
    return false;
  }
  const Lock lock(*board_);
  if (!lock || board_->has_left_) return false;
  board_->forget_the_dead();
  const int number = board_->find_room(name_, bytes, shelf_);
  if (number < 0) return false;
  shelf_ = number;
  Layout::SharedBuffer& shelf = board_->board_->shelves[number];
  shelf.name.id = 0;
  shelf.writer = board_->seat_ + 1;
  shelf.taken = std::max(shelf.taken, bytes);
  return true;
}

std::shared_ptr<void> SharedBatchTable::Posting::reserve(int64_t bytes) {
  const int64_t offset = aligned_offset(reserved_);
  if (bytes < kLeastReserved || !make_room(offset + bytes)) return nullptr;
  char* const start = board_->mappings_->for_writing(shelf_, offset + bytes);
  if (start == nullptr) return nullptr;
  start_ = start;
  reserved_ = offset + bytes;
  return {shared_from_this(), start + offset};
}

Array SharedBatchTable::Posting::post(const Packer& batch) {
  bool is_whole = make_room(batch.size());
  batch.for_each_piece([&](int64_t offset, std::string_view piece) {
    is_whole =
        is_whole && write_at(board_->file_.descriptor(), start_of_shelf(shelf_) + offset, piece);
  });
  std::optional<Array> block;
  if (const Lock lock(*board_); lock) {
    if (is_whole) {
      Layout::SharedBuffer& shelf = board_->board_->shelves[shelf_];
      shelf.bytes = batch.size();
      shelf.name.place = name_.place;
      std::atomic_signal_fence(std::memory_order_release);
      shelf.name.id = name_.id;
      if (reserved_ > 0) block = board_->mappings_->borrow(shelf_, shelf.bytes);
    }
    board_->drop_claim(name_);
  }
  board_->wake();
  return block ? *block : reserved_ > 0 ? batch.block() : Array();
}

void SharedBatchTable::abandon(const Name& name) {
  if (const Lock lock(*this); lock) drop_claim(name);
  wake();
}

void SharedBatchTable::drop_claim(const Name& name) {
  for (Layout::Claim& claim : board_->claims) {
    if (claim.id == name.id && claim.seat == seat_) claim.id = 0;
  }
}

void SharedBatchTable::forget(int member) {
  for (Layout::Claim& claim : board_->claims) {
    if (claim.seat == member) claim.id = 0;
  }
  for (Layout::SharedBuffer& shelf : board_->shelves) {
    if (shelf.writer == member + 1) shelf.writer = 0;
  }
  board_->is_seated[member] = false;
}

void SharedBatchTable::forget_the_dead() {
  if (Clock::now() - last_roll_call_ < kRollCallInterval) return;
  last_roll_call_ = Clock::now();
  for (int seat = 0; seat < kSeats; ++seat) {
    if (seat != seat_ && board_->is_seated[seat] && !is_locked(file_.descriptor(), seat)) {
      forget(seat);
    }
  }
}

int SharedBatchTable::members() const {
  return static_cast<int>(std::count(board_->is_seated.begin(), board_->is_seated.end(), true));
}

// In samples, for the member that is nearest behind.
double SharedBatchTable::wait_until_wanted(double place, int except) const {
  double nearest = kNever;
  for (int seat = 0; seat < kSeats; ++seat) {
    if (seat == except || !board_->is_seated[seat]) continue;
    const double gap = place - board_->places[seat];
    if (gap >= 0) nearest = std::min(nearest, gap);
  }
  return nearest;
}

// When memory is short, the batch goes that will be wanted last, so a slow job cannot crowd out
// those that keep in step.
int SharedBatchTable::find_room(const Name& name, int64_t bytes, int chosen) {
  struct Candidate {
    double wait;
    bool is_mapped;
    double age;
    int shelf;
  };
  const auto& shelves = board_->shelves;
  std::vector<Candidate> candidates;
  int64_t taken = 0;
  int blank = -1;
  for (int number = 0; number < kShelves; ++number) {
    const Layout::SharedBuffer& shelf = shelves[number];
    taken += shelf.taken;
    if (shelf.taken == 0 && blank < 0) blank = number;
    if (shelf.taken == 0 || shelf.writer != 0) continue;
    const double wait = shelf.name.id == 0 ? kNever : wait_until_wanted(shelf.name.place, -1);
    candidates.push_back({wait, mappings_->has_written(number), -shelf.name.place, number});
  }
  std::ranges::sort(candidates, {},
                    [](const Candidate& it) { return std::tuple(it.wait, it.is_mapped, it.age); });
  const auto take_unless_sooner = [&](double wait) {
    while (!candidates.empty() && candidates.back().wait >= wait) {
      const int shelf = candidates.back().shelf;
      candidates.pop_back();
      if (!mappings_->is_lent(shelf)) return shelf;
    }
    return -1;
  };
  const auto free_one = [&](double wait) {
    const int shelf = take_unless_sooner(wait);
    if (shelf < 0) return false;
    taken -= shelves[shelf].taken;
    free_shelf(shelf);
    return true;
  };

  const double wait = wait_until_wanted(name.place, seat_);
  if (chosen < 0 && wait == kNever) {
    const bool is_early = Clock::now() - board_->opened <= kLatecomersExpected;
    if (!is_early) free_one(kNever);
    return is_early && members() == 1 && taken + bytes <= budget_ ? blank : -1;
  }
  if (chosen < 0) chosen = take_unless_sooner(kNever);
  if (chosen < 0 && blank >= 0 && taken + bytes <= budget_) chosen = blank;
  if (chosen < 0) chosen = take_unless_sooner(wait);
  if (chosen < 0) return -1;
  const auto spares = std::ranges::count(candidates, kNever, &Candidate::wait);
  if (wait != kNever && spares > kSpareShelves * members()) free_one(kNever);
  while (taken + std::max<int64_t>(bytes - shelves[chosen].taken, 0) > budget_) {
    if (!free_one(wait)) return -1;
  }
  return chosen;
}

void SharedBatchTable::free_shelf(int shelf) {
  board_->shelves[shelf].name.id = 0;
  fallocate(file_.descriptor().get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
            start_of_shelf(shelf), kShelfBytes);
  board_->shelves[shelf].taken = 0;
}

uint32_t SharedBatchTable::changes() const { return board_->changes; }

void SharedBatchTable::wait(uint32_t changes_seen, Duration patience) const {
  const timespec timeout = to_timespec(patience);
  syscall(SYS_futex, &board_->changes, FUTEX_WAIT, changes_seen, &timeout);
}

void SharedBatchTable::wake() const {
  ++board_->changes;
  syscall(SYS_futex, &board_->changes, FUTEX_WAKE, INT32_MAX);
}

}  // namespace feedline
