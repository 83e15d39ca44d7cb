#include "executors/cuda/host/gpu_submitter.h"

#include <pthread.h>

#include "core/fail.h"

namespace feedline::cuda {

constexpr std::chrono::microseconds kPollInterval(500);

struct GpuSubmitter::Delivery {
  std::function<void()> wake;
  // These four are guarded by the queue's mutex.
  std::optional<PendingGpuBatch> pending;
  size_t bytes = 0;
  bool is_charged = false;
  bool is_closed = false;
  // These two belong to the reservation's owner once `is_done` is set.
  Batch batch;
  std::exception_ptr failure;
  std::atomic<bool> is_done = false;
};

struct GpuSubmitter::Queue {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::shared_ptr<Delivery>> deliveries;
  size_t budget = 0;
  size_t charged = 0;
  std::vector<Readback> readbacks;
  int64_t flushed_up_to = -1;
  bool stopping = false;

  bool has_delivery() const { return !deliveries.empty() && deliveries.front()->pending; }
  /// Returns whether the next batch may start. One that exceeds the whole budget starts too, so
  /// that it fails with an error.
  bool can_deliver(size_t being_freed) const {
    const size_t taken = charged + being_freed;
    return has_delivery() && (taken == 0 || taken + deliveries.front()->bytes <= budget);
  }
  bool can_read_back() const {
    const auto is_flushed = [&](const Readback& readback) {
      return readback.sequence <= flushed_up_to;
    };
    return readbacks.size() >= kReadbacksAtOnce || std::ranges::any_of(readbacks, is_flushed);
  }
};

GpuSubmitter::GpuSubmitter(std::shared_ptr<const Streams> streams, int64_t cap, Counts& counts)
    : streams_(std::move(streams)),
      cap_(cap),
      queue_(std::make_shared<Queue>()),
      launcher_(std::make_unique<Launcher>(streams_, Workspace::within(cap), counts)) {
  queue_->budget = cap - Workspace::within(cap).gpu_bytes();
  // The pool also holds the batches that the user has, and must not map them anew at every step.
  streams_->driver->set_pool_limit(2 * cap);
  thread_ = std::thread([this] { serve(); });
}

std::unique_ptr<GpuSubmitter::Reservation> GpuSubmitter::enqueue(std::function<void()> wake) {
  auto delivery = std::make_shared<Delivery>();
  delivery->wake = std::move(wake);
  const std::scoped_lock lock(queue_->mutex);
  queue_->deliveries.push_back(delivery);
  return std::make_unique<Reservation>(queue_, std::move(delivery));
}

void GpuSubmitter::read_back(Readback readback) {
  std::unique_lock lock(queue_->mutex);
  if (queue_->stopping) {
    lock.unlock();
    readback.on_done(std::make_exception_ptr(Error("Loader: it is closed")));
    return;
  }
  queue_->readbacks.push_back(std::move(readback));
  if (queue_->can_read_back()) queue_->changed.notify_one();
}

void GpuSubmitter::flush(int64_t sequence) {
  const std::scoped_lock lock(queue_->mutex);
  queue_->flushed_up_to = sequence;
  queue_->changed.notify_one();
}

void GpuSubmitter::stop() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->stopping = true;
    queue_->changed.notify_one();
  }
  thread_.join();
  std::ranges::move(std::exchange(queue_->readbacks, {}), std::back_inserter(started_readbacks_));
  recover(std::make_exception_ptr(Error("Loader: it is closed")));
  launcher_.reset();
  try {
    // The pool returns only memory that the host has seen to be free.
    for (const auto& stream : {streams_->upload, streams_->compute}) {
      streams_->driver->synchronize(streams_->driver->record_event(stream.get()));
    }
    streams_->driver->set_pool_limit(0);  // A batch that is still held keeps the pool alive.
  } catch (const DeviceError&) {          // NOLINT(bugprone-empty-catch)
    // Closing does not fail.
  }
}

void GpuSubmitter::serve() {
  pthread_setname_np(pthread_self(), "feedline cuda");
  Queue& queue = *queue_;
  while (true) {
    std::unique_lock lock(queue.mutex);
    if (queue.stopping) return;
    const size_t being_freed = queue.has_delivery() ? streams_->releaser.pending_bytes() : 0;
    if (!queue.can_deliver(being_freed) && !queue.can_read_back() && started_readbacks_.empty()) {
      // Poll while memory is being freed, since a wait on the user's stream could not be cancelled.
      being_freed > 0 ? (void)queue.changed.wait_for(lock, kPollInterval)
                      : queue.changed.wait(lock);
      continue;
    }
    try {
      if (queue.can_deliver(being_freed)) {
        const std::shared_ptr<Delivery> next = std::move(queue.deliveries.front());
        queue.deliveries.pop_front();
        queue.charged += next->bytes;
        next->is_charged = true;
        std::optional<PendingGpuBatch> pending = std::exchange(next->pending, std::nullopt);
        lock.unlock();
        if (pending) deliver(*next, std::move(*pending));
      } else if (queue.can_read_back()) {
        std::vector<Readback> readbacks = std::exchange(queue.readbacks, {});
        queue.flushed_up_to = -1;
        lock.unlock();
        start_readbacks(std::move(readbacks));
      } else {
        lock.unlock();
        launcher_->receive_oldest();
      }
    } catch (...) {
      recover(std::current_exception());
    }
  }
}

void GpuSubmitter::deliver(Delivery& delivery, PendingGpuBatch pending) {
  try {
    if (delivery.bytes > queue_->budget) {
      fail<DeviceError>(
          "cuda: a batch takes {} MB, and gpu_memory={}MB leaves {} MB for batches; raise "
          "gpu_memory= or lower batch_size=",
          divide_up<size_t>(delivery.bytes, 1'000'000), cap_ / 1'000'000,
          queue_->budget / 1'000'000);
    }
    delivery.batch = launch_batch(std::move(pending), streams_, *launcher_);
  } catch (...) {
    delivery.failure = std::current_exception();
    recover(delivery.failure);
  }
  delivery.is_done = true;
  delivery.wake();
}

void GpuSubmitter::start_readbacks(std::vector<Readback> readbacks) {
  std::vector<std::vector<Item>> all_items;
  for (Readback& readback : readbacks) {
    if (readback.is_cancelled()) {
      readback.on_done(nullptr);
      continue;
    }
    all_items.push_back(std::exchange(readback.items, {}));
    started_readbacks_.push_back(std::move(readback));
  }
  for (const std::vector<Item>& items : all_items) {
    for (const Item& item : items) {
      const auto receive = [this, values = item.values,
                            is_last = &item == &items.back()](const uint8_t* output) {
        std::copy_n(output, values.byte_size(), values.data<uint8_t>());
        if (!is_last) return;
        started_readbacks_.front().on_done(
            nullptr);  // Outputs arrive in the order of the requests.
        started_readbacks_.pop_front();
      };
      if (item.program) launcher_->read_back(*item.program, item.values.byte_size(), receive);
    }
  }
  launcher_->flush();
}

void GpuSubmitter::recover(const std::exception_ptr& error) {
  launcher_->abandon();
  for (const Readback& readback : std::exchange(started_readbacks_, {})) readback.on_done(error);
}

void GpuSubmitter::Reservation::send(PendingGpuBatch pending) {
  const size_t bytes = pending.bytes();
  const std::scoped_lock lock(queue_->mutex);
  if (delivery_->is_closed) return;
  delivery_->bytes = bytes;
  delivery_->pending = std::move(pending);
  queue_->changed.notify_one();
}

bool GpuSubmitter::Reservation::is_done() const { return delivery_->is_done; }

Batch& GpuSubmitter::Reservation::result() {
  if (delivery_->failure) std::rethrow_exception(delivery_->failure);
  return delivery_->batch;
}

void GpuSubmitter::Reservation::close() {
  std::optional<PendingGpuBatch> unsent;  // Declared first, so it is destroyed after the unlock.
  const std::scoped_lock lock(queue_->mutex);
  if (std::exchange(delivery_->is_closed, true)) return;
  unsent = std::exchange(delivery_->pending, std::nullopt);
  if (delivery_->is_charged) queue_->charged -= delivery_->bytes;
  std::erase(queue_->deliveries, delivery_);
  queue_->changed.notify_one();
}

}  // namespace feedline::cuda
