#include "io/http/transfers.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/threads/cpu_limits.h"
#include "core/threads/fibers.h"
#include "core/threads/process.h"
#include "io/descriptor.h"
#include "io/http/easy_handle.h"
#include "io/remote/failures.h"
#include "io/remote/request_slots.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// Receiving a photo over TLS takes about a third of the time of preparing it.
constexpr int kCoresPerLoop = 4;
constexpr int64_t kMostLoops = 8;
// A loop takes four descriptors of its own.
constexpr int64_t kFewestRequestsPerLoop = 32;
// One is for a server, and one for the host that it redirects to.
constexpr int64_t kConnectionsPerRequest = 2;
// Even one request at a time may go round several hosts.
constexpr int64_t kFewestConnectionsKept = 16;
constexpr std::chrono::milliseconds kDeadlineCheckInterval{50};

/// A thread that drives one multi handle, which has a pool of connections.
class EventLoop {
 public:
  EventLoop() {
    epoll_event event{.events = EPOLLIN, .data = {.fd = wakeup_.get()}};
    if (!multi_ || epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, wakeup_.get(), &event) != 0) {
      throw TransientFailure("libcurl cannot start");
    }
    curl_.multi_setopt(multi_.get(), CURLMOPT_SOCKETFUNCTION, &EventLoop::watch_socket);
    curl_.multi_setopt(multi_.get(), CURLMOPT_SOCKETDATA, this);
    curl_.multi_setopt(multi_.get(), CURLMOPT_TIMERFUNCTION, &EventLoop::set_timer);
    curl_.multi_setopt(multi_.get(), CURLMOPT_TIMERDATA, this);
    try {
      thread_ = std::thread(&EventLoop::run, this);
    } catch (const std::system_error&) {
      throw TransientFailure("the system cannot start a thread");
    }
  }
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;

  /// No transfer may be left.
  ~EventLoop() { stop(); }

  /// Ends the thread. Any transfer that is left never ends.
  void stop() {
    {
      const std::scoped_lock lock(mutex_);
      is_stopping_ = true;
    }
    wake();
    if (thread_.joinable()) thread_.join();
  }

  std::optional<CURLcode> transfer(CURL* easy, const Clock::time_point& deadline,
                                   int64_t most_connections) {
    Transfer transfer{easy, deadline};
    std::unique_lock lock(mutex_);
    most_connections_ = most_connections;
    arrived_.push_back(&transfer);
    if (arrived_.size() == 1) {
      lock.unlock();
      wake();
      lock.lock();
    }
    try {
      transfer.done.wait_interruptibly(lock, [&] { return transfer.is_done; });
    } catch (...) {
      // The callbacks refer to the caller's stack, so the loop must drop the transfer first.
      transfer.is_cancelled = has_cancelled_ = true;
      wake();
      while (!transfer.is_done) transfer.done.wait(lock);
      throw;
    }
    return transfer.result;
  }

 private:
  struct Transfer {
    CURL* easy;
    const Clock::time_point& deadline;
    std::optional<CURLcode> result = std::nullopt;
    // The mutex guards these.
    std::optional<QueuedRequest> queued{std::in_place};
    bool is_cancelled = false;
    bool is_done = false;
    Condition done = {};
  };
  struct FreeMulti {
    void operator()(CURLM* multi) const { libcurl()->multi_cleanup(multi); }
  };

  static int watch_socket(CURL* /*easy*/, curl_socket_t socket, int what, void* loop,
                          void* /*unused*/) {
    const int epoll = static_cast<EventLoop*>(loop)->epoll_.get();
    epoll_event event{.events = 0, .data = {.fd = socket}};
    if ((what & CURL_POLL_IN) != 0) event.events |= EPOLLIN;
    if ((what & CURL_POLL_OUT) != 0) event.events |= EPOLLOUT;
    // A socket that cannot be watched leaves its transfer to time out.
    if (what == CURL_POLL_REMOVE) {
      epoll_ctl(epoll, EPOLL_CTL_DEL, socket, nullptr);
    } else if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) != 0 && errno == EEXIST) {
      epoll_ctl(epoll, EPOLL_CTL_MOD, socket, &event);
    }
    return 0;
  }

  static int set_timer(CURLM* /*multi*/, long milliseconds, void* loop) {
    static_cast<EventLoop*>(loop)->timer_ =
        milliseconds < 0 ? Condition::kNever
                         : Clock::now() + std::chrono::milliseconds(milliseconds);
    return 0;
  }

  void wake() const { eventfd_write(wakeup_.get(), 1); }

  void run() {
    pthread_setname_np(pthread_self(), "feedline http");
    while (take_requests()) {
      // A transfer is late only if it is still so once its socket has been served.
      const Clock::time_point before = Clock::now();
      serve_sockets();
      if (before < next_deadline_check_) continue;
      next_deadline_check_ = before + kDeadlineCheckInterval;
      for (Transfer* late : running_where([&](Transfer& each) { return each.deadline < before; })) {
        end(*late, std::nullopt);
      }
    }
  }

  /// Starts the new transfers and ends the cancelled ones. Returns false if the loop is to stop.
  bool take_requests() {
    std::unique_lock lock(mutex_);
    if (is_stopping_) return false;
    const std::vector<Transfer*> arrived = std::exchange(arrived_, {});
    for (Transfer* transfer : arrived) {
      transfer->queued.reset();
      running_[transfer->easy] = transfer;
    }
    std::vector<Transfer*> cancelled;
    if (std::exchange(has_cancelled_, false)) {
      cancelled = running_where([](Transfer& each) { return each.is_cancelled; });
    }
    const long most_connections = most_connections_;
    lock.unlock();

    // A list of files may name a new host on every line, and the limit on descriptors may be a
    // million. So the pool grows only with the transfers that have run at once.
    connections_kept_ = std::max(connections_kept_, kConnectionsPerRequest * std::ssize(running_));
    curl_.multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS,
                       std::min<long>(connections_kept_, most_connections));
    curl_.multi_setopt(multi_.get(), CURLMOPT_MAX_TOTAL_CONNECTIONS, most_connections);
    for (Transfer* transfer : arrived) {
      if (curl_.multi_add_handle(multi_.get(), transfer->easy) == CURLM_OK) continue;
      std::erase(cancelled, transfer);
      end(*transfer, CURLE_FAILED_INIT);
    }
    for (Transfer* transfer : cancelled) end(*transfer, std::nullopt);
    return true;
  }

  void serve_sockets() {
    const Clock::time_point until =
        running_.empty() ? timer_ : std::min(timer_, next_deadline_check_);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - Clock::now());
    events_.resize(kConnectionsPerRequest * running_.size() + 1);
    const int count = TEMP_FAILURE_RETRY(
        epoll_wait(epoll_.get(), events_.data(), static_cast<int>(events_.size()),
                   static_cast<int>(std::clamp<int64_t>(left.count(), 0, INT32_MAX))));
    for (int i = 0; i < count; ++i) {
      const epoll_event& event = events_[i];
      if (event.data.fd == wakeup_.get()) {
        eventfd_t ignored = 0;
        eventfd_read(wakeup_.get(), &ignored);
        continue;
      }
      // A socket that has failed counts as ready, so that libcurl finds the cause.
      const bool has_failed = (event.events & (EPOLLERR | EPOLLHUP)) != 0;
      act(event.data.fd, (has_failed || (event.events & EPOLLIN) != 0 ? CURL_CSELECT_IN : 0) |
                             ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
    }
    if (Clock::now() < timer_) return;
    act(CURL_SOCKET_TIMEOUT, 0);
    // libcurl calls `set_timer` only if its next timeout has changed.
    long milliseconds = -1;
    curl_.multi_timeout(multi_.get(), &milliseconds);
    set_timer(multi_.get(), milliseconds, this);
  }

  void act(curl_socket_t socket, int readiness) {
    int count = 0;
    curl_.multi_socket_action(multi_.get(), socket, readiness, &count);
    while (const CURLMsg* message = curl_.multi_info_read(multi_.get(), &count)) {
      end(*running_.at(message->easy_handle), message->data.result);
    }
  }

  template <typename Predicate>
  std::vector<Transfer*> running_where(Predicate is_wanted) const {
    std::vector<Transfer*> found;
    for (const auto& [easy, transfer] : running_) {
      if (is_wanted(*transfer)) found.push_back(transfer);
    }
    return found;
  }

  void end(Transfer& transfer, std::optional<CURLcode> result) {
    curl_.multi_remove_handle(multi_.get(), transfer.easy);
    running_.erase(transfer.easy);
    transfer.result = result;
    const std::scoped_lock lock(mutex_);
    transfer.is_done = true;
    transfer.done.notify_one();
  }

  const Libcurl& curl_ = *libcurl();
  const Descriptor epoll_{epoll_create1(EPOLL_CLOEXEC)};
  const Descriptor wakeup_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

  std::mutex mutex_;
  std::vector<Transfer*> arrived_;
  int64_t most_connections_ = 1;
  bool has_cancelled_ = false;
  bool is_stopping_ = false;

  // Only the loop's thread uses these.
  std::unordered_map<CURL*, Transfer*> running_;
  int64_t connections_kept_ = kFewestConnectionsKept;
  std::vector<epoll_event> events_;
  Clock::time_point timer_ = Condition::kNever;
  Clock::time_point next_deadline_check_;
  // Declared after what its callbacks use.
  const std::unique_ptr<CURLM, FreeMulti> multi_{curl_.multi_init()};
  std::thread thread_;
};

struct LoopTable {
  struct Entry {
    std::unique_ptr<EventLoop> loop;  ///< Null until it is needed.
    int64_t transfers = 0;
  };

  ForkDetector process;
  std::vector<Entry> entries;
  bool is_exiting = false;
};

// The caller must hold `lock_remote_state`. A table is never destroyed, since a worker thread may
// outlive the program's statics.
LoopTable& loop_table() {
  static auto* table = new LoopTable();
  // A forked child must neither use its parent's sockets nor shut them down.
  if (table->process.forked()) table = new LoopTable();
  return *table;
}

// OpenSSL frees its state at exit, while a loader that was closed in a hurry may still have
// transfers. Exit handlers run in reverse order, and libcurl has registered OpenSSL's by now.
void stop_loops_at_exit() {
  static constinit bool is_registered = false;
  if (std::exchange(is_registered, true)) return;
  (void)std::atexit([] {
    const auto lock = lock_remote_state();
    loop_table().is_exiting = true;
    for (const LoopTable::Entry& entry : loop_table().entries) {
      if (entry.loop) entry.loop->stop();
    }
  });
}

/// Counts a transfer against the loop that has the fewest, for its lifetime.
class LoopChoice {
 public:
  LoopChoice() {
    const int64_t requests = most_requests();
    const auto lock = lock_remote_state();
    std::vector<LoopTable::Entry>& entries = loop_table().entries;
    if (loop_table().is_exiting) throw PermanentFailure("the process is exiting");
    if (entries.empty()) {
      stop_loops_at_exit();
      const int64_t wanted =
          std::min<int64_t>(usable_cores() / kCoresPerLoop, requests / kFewestRequestsPerLoop);
      entries.resize(std::clamp<int64_t>(wanted, 1, kMostLoops));
    }
    entry_ = &*std::ranges::min_element(entries, {}, &LoopTable::Entry::transfers);
    if (!entry_->loop) entry_->loop = std::make_unique<EventLoop>();
    ++entry_->transfers;
    const int64_t loops = std::ssize(entries);
    most_connections_ = kConnectionsPerRequest * ((requests + loops - 1) / loops);
  }
  LoopChoice(const LoopChoice&) = delete;
  LoopChoice& operator=(const LoopChoice&) = delete;
  ~LoopChoice() {
    const auto lock = lock_remote_state();
    --entry_->transfers;
  }

  EventLoop& loop() const { return *entry_->loop; }
  /// Returns the loop's part of the process's budget.
  int64_t most_connections() const { return most_connections_; }

 private:
  LoopTable::Entry* entry_;
  int64_t most_connections_;
};

}  // namespace

std::optional<CURLcode> run_transfer(CURL* easy, const Clock::time_point& deadline) {
  const LoopChoice choice;
  return choice.loop().transfer(easy, deadline, choice.most_connections());
}

void close_idle_connections() {
  EasyHandle::free_idle();
  std::vector<std::unique_ptr<EventLoop>> idle;  // Declared first, so they end after the unlock.
  const auto lock = lock_remote_state();
  for (LoopTable::Entry& entry : loop_table().entries) {
    if (entry.transfers == 0) idle.push_back(std::move(entry.loop));
  }
}

}  // namespace feedline::remote
