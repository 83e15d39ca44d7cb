#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "order/order.h"

namespace feedline {

/// What a loader knows of one iterator. The atomic members may be set without the loader's lock, so
/// that a destructor never waits for it.
struct IteratorState {
  /// The iterator no longer exists.
  std::atomic<bool> is_dropped = false;
  /// An exception has stopped it. The program did not choose to skip the rest of the epoch.
  std::atomic<bool> is_interrupted = false;
  /// The next iterator goes on from where this one stops, as for an endless stream.
  std::atomic<bool> is_continued = false;
  /// The latest batch has left the engine, but the front end has yet to return it to the user.
  std::atomic<bool> is_in_transit = false;

  bool has_begun = false;
  /// It has taken the epoch's last batch.
  bool is_finished = false;
  /// It has asked for more after that.
  bool is_exhausted = false;
};

/// An iterator's handle on its loop.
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

/// A position as a state records it.
struct SavedPosition {
  Progress progress;
  /// If a loop was left at `progress`, which ended its epoch: the batches that it had taken.
  int64_t abandoned_after = 0;
};

/// Where a loader stands, and the rules by which iterators move it.
///
/// A loop that is left early ends its epoch. One that took a single batch was only a look at the
/// data, and the next loop starts where it did, unless the loop before was such a look too.
class PositionTracker {
 public:
  /// Of the current iterator's next batch.
  const Progress& current() const { return current_; }
  /// Of the loader's next batch: as `current`, unless that iterator has been dropped.
  Progress upcoming() const { return is_left() ? of_next_loop() : current_; }
  /// After a `break` this is still the epoch that was left.
  int64_t epoch() const { return is_left() && is_look() ? loop_start_.epoch : current_.epoch; }
  bool is_between_loops() const { return !loop_ || loop_->is_dropped || loop_->is_finished; }
  /// Whether the current loop has gone further than a look.
  bool is_past_preview() const { return loop_ && (batches_ > 1 || (batches_ == 1 && !is_look())); }

  /// Ends the current loop if it has taken a batch, since another iterator has been made.
  void end_loop();
  /// Makes `loop` the current one when it first asks for a batch. Throws Error if it has been
  /// replaced since.
  void enter(const std::shared_ptr<IteratorState>& loop);
  /// Moves past one step of the current loop.
  void advance(const Progress& after);
  /// Moves on from an epoch that has no step left.
  void skip_epoch();
  /// Undoes `advance` if this thread's batch is still in transit. Returns whether it did.
  bool put_back(IteratorState& loop);

  void set_epoch(int64_t epoch);
  /// `in_handler` says that the caller is handling an exception, which may have ended the loop.
  SavedPosition save(bool in_handler) const;
  void restore(const SavedPosition& saved);

 private:
  bool is_left() const { return loop_ && loop_->is_dropped; }
  bool took_one_batch() const {
    const bool was_whole_epoch = loop_->is_finished && loop_start_.position == 0;
    return batches_ == 1 && !loop_->is_exhausted && !was_whole_epoch;
  }
  bool is_look() const { return took_one_batch() && !follows_look_ && !loop_->is_continued; }
  Progress of_next_loop() const;
  Progress start_of(int64_t epoch) const;
  void jump_to(Progress progress);

  Progress current_;
  /// Where a state has put the loader within an epoch. `set_epoch` with that epoch returns here.
  std::optional<Progress> restored_;
  bool follows_look_ = false;

  std::shared_ptr<IteratorState> loop_;
  Progress loop_start_;
  int64_t batches_ = 0;
  /// `set_epoch` has asked for the loop's own epoch, so the next loop starts that again.
  bool must_restart_ = false;
  Progress before_latest_;
  std::thread::id latest_taker_;
};

}  // namespace feedline
