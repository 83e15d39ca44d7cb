#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "executors/remote/worker_state.h"
#include "runtime/intake.h"
#include "runtime/job.h"

namespace feedline {

/// Deals a loader's samples to remote workers and to its own, and takes the first result for each.
/// It knows no transport: a front end carries its requests, and says who is up.
///
/// Each sample has an owner among the remote workers, so that their caches add up. Only while
/// batches are running short do the trainer's cores, and workers with nothing of their own left,
/// take the samples of others. So each ends up with a share in proportion to its speed.
///
/// Any thread may call it.
class RemoteExecutor final : public Intake {
 public:
  struct Request {
    int64_t number;
    int seat;
    Array message;
  };
  struct Options {
    bool local;
    bool fallback;
    bool has_cache;
  };

  RemoteExecutor(SourcePtr source, Options options)
      : source_(std::move(source)), options_(options) {}

  // For the engine:

  /// Takes whole jobs while no worker is up.
  void fall_back_on(std::shared_ptr<Intake> intake);
  void open(const std::shared_ptr<Job>& job) override;
  int64_t samples_ahead(int64_t bytes_each) const override;
  void note_shortage(bool is_short);
  void note_wait(Clock::duration waited);
  /// For a worker with nothing to do. Returns whether it has left a sample to the workers.
  bool take_locally();
  void close();

  // For the front end:

  void seat_up(int seat, Seat::Description description);
  /// Its requests are void.
  void seat_down(int seat);
  /// Until this, no sample is dealt, so that the first seats do not take all.
  void begin();
  /// Every batch fails with it until a seat comes up or replies.
  void fail(const std::string& message);

  /// Nothing once it is closed.
  std::optional<std::vector<Request>> await_requests(Clock::duration patience);
  /// Makes `await_requests` return.
  void interrupt();
  /// It does not keep `reply`. Throws Error if that is malformed.
  void deliver(int64_t number, Array reply);

  /// "workers", "reissued" and "received_bytes".
  Dict statistics() const;
  /// "waited" and "worked", in seconds so far: of the consumer, and of all seats together. And
  /// the seats that are "stalled".
  Dict load() const;

 private:
  enum class State : uint8_t { kFree, kSent, kSettled };
  struct Item {
    Pick pick;
    int64_t slot;
    /// The trainer takes the lowest, and workers the highest, so its share is stable too.
    uint64_t rank;
    int owner = -1;
    State state = State::kFree;
    int64_t request = -1;  ///< The last that asked for it.
  };
  struct Due {
    std::weak_ptr<Job> job;
    std::shared_ptr<SlotQueue> slots;
    std::vector<Item> items;  ///< By rank.
    size_t first_free = 0;    ///< None before it is.
    int64_t unsettled;
  };
  using Reference = std::pair<std::shared_ptr<Due>, size_t>;
  struct Sent {
    int seat;
    Clock::time_point time;
    std::vector<Reference> items;
    bool is_overdue = false;
  };

  // These need the lock.
  bool has_live_seat() const;
  bool may_work_locally() const;
  void wake_everyone();
  void assign_owners(Due& due) const;
  bool may_take_over(const Seat& thief, int owner) const;
  std::optional<Request> compose(int number, Seat& seat);
  void recall(int64_t number, const Sent& sent);
  void recall_overdue();

  const SourcePtr source_;
  const Options options_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<Intake> fallback_;
  std::map<int, Seat> seats_;
  std::deque<std::shared_ptr<Due>> due_;
  std::map<int64_t, Sent> sent_;
  int64_t requests_ = 0;
  bool has_begun_ = false;
  bool is_short_ = true;
  bool has_news_ = false;
  bool is_interrupted_ = false;
  bool is_closed_ = false;
  std::string failure_;

  int64_t reissued_ = 0;
  int64_t received_bytes_ = 0;
  Clock::duration waited_{};
  Clock::duration worked_{};
};

}  // namespace feedline
