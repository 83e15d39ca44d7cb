#include "order/position.h"

#include <exception>

namespace feedline {

IteratorHandle::~IteratorHandle() {
  if (!loop_) return;
  if (std::uncaught_exceptions() > 0) loop_->is_interrupted = true;
  loop_->is_dropped = true;
}

Progress PositionTracker::next_loop_start() const {
  if (batches_ == 0) return current_;
  if (must_restart_) return start_of(current_.epoch);
  if (is_preview()) return loop_start_;
  if (loop_->is_finished || loop_->is_continued) return current_;
  return current_.next_epoch();
}

Progress PositionTracker::start_of(int64_t epoch) const {
  if (restored_ && restored_->epoch == epoch) return *restored_;
  // With `epoch_size`, an epoch's number does not tell where in a stream it starts. Unless that was
  // recorded, or it is epoch 0, the stream goes on from here, and so loses and repeats nothing.
  const Progress& now = batches_ > 0 && is_preview() ? loop_start_ : current_;
  if (epoch == now.epoch && now.position == 0) return now;
  if (epoch == epoch_start_.epoch) return epoch_start_;
  Progress start(epoch);
  if (epoch > 0) start.stream = now.next_epoch().stream;
  return start;
}

void PositionTracker::jump_to(Progress progress) {
  current_ = std::move(progress);
  batches_ = 0;
  must_restart_ = follows_preview_ = false;
  if (loop_) loop_->is_in_transit = false;
}

void PositionTracker::end_loop() {
  if (batches_ == 0) return;
  const bool was_preview = took_one_batch() && !must_restart_ && !loop_->is_continued;
  jump_to(next_loop_start());
  follows_preview_ = was_preview;
  loop_ = nullptr;
}

void PositionTracker::enter(const std::shared_ptr<IteratorState>& loop) {
  if (loop == loop_) return;
  if (loop->has_begun) {
    throw Error(
        "Loader: a newer iterator has replaced this one; use replace() for a second loader");
  }
  end_loop();
  loop->has_begun = true;
  loop_ = loop;
}

void PositionTracker::advance(const Progress& after) {
  if (batches_++ == 0) loop_start_ = current_;
  if (current_.position == 0) epoch_start_ = current_;
  loop_->is_finished = after.epoch != current_.epoch;
  loop_->is_interrupted = false;
  must_restart_ = false;
  before_latest_ = std::exchange(current_, after);
  latest_thread_ = std::this_thread::get_id();
  if (restored_ && batches_ > 1 && restored_->epoch != current_.epoch) restored_.reset();
}

void PositionTracker::skip_epoch() {
  jump_to(current_.next_epoch());
  loop_->is_finished = loop_->is_exhausted = true;
}

bool PositionTracker::put_back(IteratorState& loop) {
  if (&loop != loop_.get() || latest_thread_ != std::this_thread::get_id() ||
      !loop.is_in_transit.exchange(false)) {
    return false;
  }
  current_ = before_latest_;
  --batches_;
  loop.is_finished = false;
  return true;
}

void PositionTracker::set_epoch(int64_t epoch) {
  if (restored_ && restored_->epoch != epoch) restored_.reset();
  if (batches_ > 0 && epoch == current_.epoch && !loop_->is_finished) {
    must_restart_ = true;  // The current iterator may still continue.
  } else {
    jump_to(start_of(epoch));
  }
}

SavedPosition PositionTracker::save(bool in_handler, bool is_latest_unused) const {
  if (is_latest_unused && batches_ > 0 && !loop_->is_exhausted) return {before_latest_};
  if (loop_ && loop_->is_in_transit) return {before_latest_};
  if (!is_dropped() || loop_->is_interrupted || in_handler) return {current_};
  Progress next = next_loop_start();
  if (next.epoch > current_.epoch) return {current_, batches_};
  return {std::move(next)};
}

void PositionTracker::restore(const SavedPosition& saved) {
  restored_ = saved.progress;
  epoch_start_ = {};
  jump_to(saved.abandoned_after > 0 ? saved.progress.next_epoch() : saved.progress);
  follows_preview_ = saved.abandoned_after == 1;
}

}  // namespace feedline
