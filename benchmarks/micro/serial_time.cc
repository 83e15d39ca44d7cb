// A library for LD_PRELOAD that adds up the CPU time which more cores could not shorten.
// benchmarks/harness/serial_time.py builds and reads it.
//
// Each moment of a thread counts once, as the first of these that applies:
//   consumer  any time of the thread that has started the measurement
//   batch     a SerialSection, outside its ParallelSections
//   mutexes   a pthread mutex is held that several threads use
//   files     a write to a file that several threads write to, for which the kernel locks the inode
//   mappings  mmap or munmap, for which the kernel locks the address space
// It does not see spinning, contended cache lines, the GIL, or the locks in malloc and page faults.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <ctime>

namespace {

enum Part : uint8_t { kConsumer, kBatch, kMutexes, kFiles, kMappings, kAll, kParts };

struct Lock {
  std::atomic<uint64_t> key;
  std::atomic<Part> part;
  std::atomic<pid_t> first_user;
  std::atomic<bool> is_shared;
  std::atomic<int64_t> nanoseconds;
};

struct Thread {
  pid_t id;
  int serial_depth;
  int held_count;
  std::array<Lock*, 16> held;
  /// When the interval that is being timed began, or 0.
  int64_t since;
};

std::array<Lock, 1 << 16> locks;
std::atomic<pid_t> consumer;
std::atomic<int64_t> batch_nanoseconds;
std::atomic<int64_t> clock_reads;
std::atomic<int64_t> clock_cost;
int64_t consumer_start;
int64_t process_start;
[[gnu::tls_model("initial-exec")]] thread_local Thread self;

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

pid_t own_id() { return self.id != 0 ? self.id : self.id = gettid(); }

// If the table is crowded, locks have an entry in common, which can only make them look shared.
Lock& lock_of(uint64_t key, Part part) {
  size_t at = key * 0x9E3779B97F4A7C15 >> 48;
  for (int tries = 0; tries < 64; ++tries, at = (at + 1) % locks.size()) {
    uint64_t present = locks[at].key;
    if (present == 0 && locks[at].key.compare_exchange_strong(present, key)) break;
    if (present == key) break;
  }
  Lock& lock = locks[at];
  if (lock.part != part) lock.part = part;
  if (pid_t first = 0; !lock.is_shared && !lock.first_user.compare_exchange_strong(first, own_id()))
    lock.is_shared = lock.is_shared || first != own_id();
  return lock;
}

// Ends the thread's interval, applies `change` to what it holds, and starts the next interval.
template <typename Change>
void switch_interval(Change change) {
  int64_t now = 0;
  if (self.since != 0) {
    now = read_clock(CLOCK_THREAD_CPUTIME_ID);
    // Many holds are shorter than a reading of the clock, so that is taken off.
    const int64_t spent = std::max<int64_t>(now - self.since - clock_cost, 0);
    if (self.serial_depth > 0) {
      batch_nanoseconds += spent;
    } else {
      // If none is shared so far, the innermost gets the time, in case it proves to be.
      int at = 0;
      while (at + 1 < self.held_count && !self.held[at]->is_shared) ++at;
      self.held[at]->nanoseconds += spent;
    }
  }
  change();
  const bool is_timed = (self.serial_depth > 0 || self.held_count > 0) && own_id() != consumer;
  // The cost that is taken off is that of a warm clock, so a first reading only warms the caches.
  if (is_timed && now == 0) now = read_clock(CLOCK_THREAD_CPUTIME_ID);
  if (now != 0) clock_reads.fetch_add(is_timed ? 2 : 1, std::memory_order_relaxed);
  self.since = is_timed ? read_clock(CLOCK_THREAD_CPUTIME_ID) : 0;
}

void acquired(uint64_t key, Part part) {
  Lock& lock = lock_of(key, part);
  switch_interval([&] {
    if (self.held_count < std::ssize(self.held)) self.held[self.held_count++] = &lock;
  });
}

void releasing(uint64_t key) {
  switch_interval([&] {
    Lock** const end = self.held.data() + self.held_count;
    Lock** const found =
        std::find_if(self.held.data(), end, [&](const Lock* lock) { return lock->key == key; });
    if (self.held_count == 0) return;
    if (found != end) std::copy(found + 1, end, found);
    --self.held_count;
  });
}

uint64_t key_of(const pthread_mutex_t* mutex) { return reinterpret_cast<uintptr_t>(mutex); }

// A function's static would take a lock of its own to be initialized.
template <auto kFunction, typename... Arguments>
auto call_real(const char* name, Arguments... arguments) {
  static constinit std::atomic<void*> real = nullptr;
  if (real == nullptr) {
    // Without a version, x86-64's C library may give the condition variables of 2002.
    void* const newer = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
    real = newer != nullptr ? newer : dlsym(RTLD_NEXT, name);
  }
  return reinterpret_cast<decltype(kFunction)>(real.load())(arguments...);
}

template <typename Call>
auto holding(uint64_t key, Part part, Call call) {
  acquired(key, part);
  const auto result = call();
  const int error = errno;
  releasing(key);
  errno = error;
  return result;
}

template <typename Call>
ssize_t writing(int descriptor, Call call) {
  struct statx file{};  // Asking for its times, as fstat does, would make the write slower.
  if (statx(descriptor, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO, &file) != 0 ||
      !S_ISREG(file.stx_mode))
    return call();
  const uint64_t device = file.stx_dev_major << 12 ^ file.stx_dev_minor;
  return holding(uint64_t{1} << 63 | device << 40 | file.stx_ino, kFiles, call);
}

template <typename Call>
int waiting(const pthread_mutex_t* mutex, Call call) {
  releasing(key_of(mutex));
  const int result = call();
  acquired(key_of(mutex), kMutexes);
  return result;
}

constexpr uint64_t kAddressSpace = 1;

}  // namespace

#define CALL_REAL(function, ...) call_real<&function>(#function, __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
#pragma GCC visibility push(default)
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  const int result = CALL_REAL(pthread_mutex_lock, mutex);
  if (result == 0) acquired(key_of(mutex), kMutexes);
  return result;
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  const int result = CALL_REAL(pthread_mutex_trylock, mutex);
  if (result == 0) acquired(key_of(mutex), kMutexes);
  return result;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  releasing(key_of(mutex));
  return CALL_REAL(pthread_mutex_unlock, mutex);
}

int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return waiting(mutex, [&] { return CALL_REAL(pthread_cond_wait, condition, mutex); });
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* end) {
  return waiting(mutex, [&] { return CALL_REAL(pthread_cond_timedwait, condition, mutex, end); });
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* end) {
  return waiting(mutex,
                 [&] { return CALL_REAL(pthread_cond_clockwait, condition, mutex, clock, end); });
}

ssize_t write(int descriptor, const void* bytes, size_t count) {
  return writing(descriptor, [&] { return CALL_REAL(write, descriptor, bytes, count); });
}

ssize_t writev(int descriptor, const iovec* parts, int count) {
  return writing(descriptor, [&] { return CALL_REAL(writev, descriptor, parts, count); });
}

ssize_t pwrite(int descriptor, const void* bytes, size_t count, off_t offset) {
  return writing(descriptor, [&] { return CALL_REAL(pwrite, descriptor, bytes, count, offset); });
}

void* mmap(void* address, size_t bytes, int protection, int flags, int descriptor,
           off_t offset) noexcept {
  return holding(kAddressSpace, kMappings, [&] {
    return CALL_REAL(mmap, address, bytes, protection, flags, descriptor, offset);
  });
}

int munmap(void* address, size_t bytes) noexcept {
  return holding(kAddressSpace, kMappings, [&] { return CALL_REAL(munmap, address, bytes); });
}

/// See src/core/threads/serial_section.h.
void feedline_count_serial(int change) {
  switch_interval([&] { self.serial_depth += change; });
}

/// Starts a measurement, with the calling thread as the consumer.
void serial_time_start() {
  std::array<int64_t, 1001> costs{};
  for (int64_t& cost : costs) {
    const int64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID);
    cost = read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
  }
  std::ranges::sort(costs);
  clock_cost = costs[costs.size() / 2];
  consumer = own_id();
  for (Lock& lock : locks) {
    lock.first_user = 0;
    lock.is_shared = false;
    lock.nanoseconds = 0;
  }
  batch_nanoseconds = clock_reads = 0;
  process_start = read_clock(CLOCK_PROCESS_CPUTIME_ID);
  consumer_start = read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/// Gives the nanoseconds of each `Part` since the start.
void serial_time_read(int64_t* parts) {
  std::fill_n(parts, kParts, 0);
  parts[kConsumer] = read_clock(CLOCK_THREAD_CPUTIME_ID) - consumer_start;
  parts[kAll] = read_clock(CLOCK_PROCESS_CPUTIME_ID) - process_start - clock_reads * clock_cost;
  parts[kBatch] = batch_nanoseconds;
  for (const Lock& lock : locks) {
    if (lock.is_shared) parts[lock.part] += lock.nanoseconds;
  }
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
