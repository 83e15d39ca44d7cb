#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "order/order.h"

namespace feedline {

/// What a loader knows about one iterator. The atomic members may be set without the loader's lock,
/// so that a destructor never waits for it.
struct IteratorState {
  /// The iterator no longer exists.
  std::atomic<bool> is_dropped = false;
  /// An exception has stopped the loop, so the program did not choose to skip the rest of the
  /// epoch.
  std::atomic<bool> is_interrupted = false;
  /// The next iterator continues where this one stops, as for an endless stream.
  std::atomic<bool> is_continued = false;
  /// The latest batch has left the engine, but the front end has yet to return it to the user.
  std::atomic<bool> is_in_transit = false;

  /// The iterator has asked for a batch.
  bool has_begun = false;
  /// The iterator has taken the epoch's last batch.
  bool is_finished = false;
  /// The iterator has asked for another batch after the last one.
  bool is_exhausted = false;
};

/// Owned by an iterator. Its destructor marks the `IteratorState` as dropped.
class IteratorHandle {
 public:
  IteratorHandle() = default;
  IteratorHandle(IteratorHandle&&) = default;
  IteratorHandle& operator=(IteratorHandle&&) = delete;
  ~IteratorHandle();

  IteratorState& operator*() const { return *loop_; }
  IteratorState* operator->() const { return loop_.get(); }
  const std::shared_ptr<IteratorState>& state() const { return loop_; }

 private:
  std::shared_ptr<IteratorState> loop_ = std::make_shared<IteratorState>();
};

/// A loader's position, as a saved state records it.
struct SavedPosition {
  Progress progress;
  /// If a loop was left early at `progress`, which ended its epoch, this is the number of batches
  /// that it had taken. Otherwise it is 0.
  int64_t abandoned_after = 0;
};

/// Tracks a loader's position as iterators, `set_epoch` and saved states move it.
///
/// A loop is one iterator's run over the batches. Leaving a loop early ends its epoch, with one
/// exception: a loop that took a single batch is a preview, like `next(iter(loader))`. The next
/// loop then starts where the preview did, unless the loop before it was a preview too.
class PositionTracker {
 public:
  /// Returns the position of the current iterator's next batch.
  const Progress& current() const { return current_; }
  /// Returns the position of the loader's next batch, which differs from `current` only if the
  /// iterator has been dropped.
  Progress upcoming() const { return is_dropped() ? next_loop_start() : current_; }
  /// Returns the current epoch. After a `break`, that is still the epoch that was left.
  int64_t epoch() const {
    return is_dropped() && is_preview() ? loop_start_.epoch : current_.epoch;
  }
  bool is_between_loops() const { return !loop_ || loop_->is_dropped || loop_->is_finished; }
  /// Returns whether the current loop has gone further than a preview.
  bool is_past_preview() const {
    return loop_ && (batches_ > 1 || (batches_ == 1 && !is_preview()));
  }

  /// Ends the current loop if it has taken a batch. Call it when another iterator is made.
  void end_loop();
  /// Makes `loop` the current one when it first asks for a batch. Throws Error if a newer iterator
  /// has replaced it since.
  void enter(const std::shared_ptr<IteratorState>& loop);
  /// Moves past one step of the current loop.
  void advance(const Progress& after);
  /// Moves on to the next epoch from one that has no step left.
  void skip_epoch();
  /// Undoes `advance` if this thread's batch is still in transit. Returns whether it did.
  bool put_back(IteratorState& loop);

  /// Returns the position to which `set_epoch` moves.
  Progress start_of(int64_t epoch) const;
  void set_epoch(int64_t epoch);
  /// Returns the position to save. `in_handler` says that the caller is handling an exception,
  /// which may be what ended the loop. `is_latest_unused` says that the caller takes each batch a
  /// step before it uses it.
  SavedPosition save(bool in_handler, bool is_latest_unused = false) const;
  void restore(const SavedPosition& saved);

 private:
  bool is_dropped() const { return loop_ && loop_->is_dropped; }
  bool took_one_batch() const {
    const bool was_whole_epoch = loop_->is_finished && loop_start_.position == 0;
    return batches_ == 1 && !loop_->is_exhausted && !was_whole_epoch;
  }
  bool is_preview() const { return took_one_batch() && !follows_preview_ && !loop_->is_continued; }
  Progress next_loop_start() const;
  void jump_to(Progress progress);

  Progress current_;
  /// The start of the latest epoch that has delivered its first batch.
  Progress epoch_start_;
  /// The position of a loaded state. `set_epoch` with that state's epoch returns here.
  std::optional<Progress> restored_;
  bool follows_preview_ = false;

  std::shared_ptr<IteratorState> loop_;
  Progress loop_start_;
  int64_t batches_ = 0;
  /// `set_epoch` has asked for the current loop's own epoch, so the next loop restarts that epoch.
  bool must_restart_ = false;
  /// The position before the latest batch, and the thread that took it. `put_back` needs both.
  Progress before_latest_;
  std::thread::id latest_thread_;
};

}  // namespace feedline
