#include "executors/cuda/host/gpu_submitter.h"

#include <pthread.h>

#include "core/fail.h"

namespace feedline::cuda {

constexpr std::chrono::microseconds kPollInterval(500);

struct GpuSubmitter::Delivery {
  std::function<void()> wake;
  // Under the queue's lock.
  std::optional<PendingGpuBatch> pending;
  size_t bytes = 0;
  bool is_charged = false;
  bool is_closed = false;
  // The ticket's, once it is done.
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
  std::vector<Fetch> fetches;
  int64_t flushed_up_to = -1;
  bool stopping = false;

  bool has_delivery() const { return !deliveries.empty() && deliveries.front()->pending; }
  /// One that is larger than the whole budget goes too, to fail.
  bool can_deliver(size_t being_freed) const {
    const size_t taken = charged + being_freed;
    return has_delivery() && (taken == 0 || taken + deliveries.front()->bytes <= budget);
  }
  bool can_fetch() const {
    const auto is_flushed = [&](const Fetch& fetch) { return fetch.sequence <= flushed_up_to; };
    return fetches.size() >= kFetchesAtOnce || std::ranges::any_of(fetches, is_flushed);
  }
};

GpuSubmitter::GpuSubmitter(std::shared_ptr<const Streams> streams, int64_t cap, Counts& counts)
    : streams_(std::move(streams)),
      cap_(cap),
      queue_(std::make_shared<Queue>()),
      launcher_(std::make_unique<Launcher>(streams_, Workspace::within(cap), counts)) {
  queue_->budget = cap - Workspace::within(cap).gpu_bytes();
  // The pool has the user's batches too, and must not map them anew at every step.
  streams_->driver->keep(2 * cap);
  thread_ = std::thread([this] { serve(); });
}

std::unique_ptr<GpuSubmitter::Ticket> GpuSubmitter::enqueue(std::function<void()> wake) {
  auto delivery = std::make_shared<Delivery>();
  delivery->wake = std::move(wake);
  const std::scoped_lock lock(queue_->mutex);
  queue_->deliveries.push_back(delivery);
  return std::make_unique<Ticket>(queue_, std::move(delivery));
}

void GpuSubmitter::fetch(Fetch fetch) {
  std::unique_lock lock(queue_->mutex);
  if (queue_->stopping) {
    lock.unlock();
    fetch.on_return(std::make_exception_ptr(Error("Loader: it is closed")));
    return;
  }
  queue_->fetches.push_back(std::move(fetch));
  if (queue_->can_fetch()) queue_->changed.notify_one();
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
  std::ranges::move(std::exchange(queue_->fetches, {}), std::back_inserter(fetching_));
  recover(std::make_exception_ptr(Error("Loader: it is closed")));
  launcher_.reset();
  try {
    // The pool gives back only what the host has seen to be free.
    for (const auto& stream : {streams_->upload, streams_->compute}) {
      streams_->driver->synchronize(streams_->driver->mark(stream.get()));
    }
    streams_->driver->keep(0);    // A batch that is still held keeps the pool alive.
  } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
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
    if (!queue.can_deliver(being_freed) && !queue.can_fetch() && fetching_.empty()) {
      // It polls, since a sleep on the user's stream could not be ended.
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
      } else if (queue.can_fetch()) {
        std::vector<Fetch> fetches = std::exchange(queue.fetches, {});
        queue.flushed_up_to = -1;
        lock.unlock();
        start_fetches(std::move(fetches));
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
    delivery.batch = unload(std::move(pending), streams_, *launcher_);
  } catch (...) {
    delivery.failure = std::current_exception();
    recover(delivery.failure);
  }
  delivery.is_done = true;
  delivery.wake();
}

void GpuSubmitter::start_fetches(std::vector<Fetch> fetches) {
  std::vector<std::vector<Item>> all_items;
  for (Fetch& fetch : fetches) {
    if (fetch.is_unwanted()) {
      fetch.on_return(nullptr);
      continue;
    }
    all_items.push_back(std::exchange(fetch.items, {}));
    fetching_.push_back(std::move(fetch));
  }
  for (const std::vector<Item>& items : all_items) {
    for (const Item& item : items) {
      const auto receive = [this, values = item.values,
                            is_last = &item == &items.back()](const uint8_t* output) {
        std::copy_n(output, values.byte_size(), values.data<uint8_t>());
        if (!is_last) return;
        fetching_.front().on_return(nullptr);  // Outputs arrive in the order asked for.
        fetching_.pop_front();
      };
      if (item.recipe) launcher_->fetch(*item.recipe, item.values.byte_size(), receive);
    }
  }
  launcher_->flush();
}

void GpuSubmitter::recover(const std::exception_ptr& error) {
  launcher_->abandon();
  for (const Fetch& fetch : std::exchange(fetching_, {})) fetch.on_return(error);
}

void GpuSubmitter::Ticket::send(PendingGpuBatch pending) {
  const size_t bytes = pending.bytes();
  const std::scoped_lock lock(queue_->mutex);
  if (delivery_->is_closed) return;
  delivery_->bytes = bytes;
  delivery_->pending = std::move(pending);
  queue_->changed.notify_one();
}

bool GpuSubmitter::Ticket::is_done() const { return delivery_->is_done; }

Batch& GpuSubmitter::Ticket::result() {
  if (delivery_->failure) std::rethrow_exception(delivery_->failure);
  return delivery_->batch;
}

void GpuSubmitter::Ticket::close() {
  std::optional<PendingGpuBatch> unsent;  // It is dropped after the lock.
  const std::scoped_lock lock(queue_->mutex);
  if (std::exchange(delivery_->is_closed, true)) return;
  unsent = std::exchange(delivery_->pending, std::nullopt);
  if (delivery_->is_charged) queue_->charged -= delivery_->bytes;
  std::erase(queue_->deliveries, delivery_);
  queue_->changed.notify_one();
}

}  // namespace feedline::cuda
