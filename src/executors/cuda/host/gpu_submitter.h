#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "executors/cuda/host/pending_batch.h"

namespace feedline::cuda {

/// The one thread that gives a loader's work to its GPU, so that no worker waits for the bus.
class GpuSubmitter {
 public:
  /// A batch's place in the queue. Batches go in the order of their tickets, and only while those
  /// that have not been handed over, and those that are being freed, fit the cap.
  class Ticket;

  /// Work whose results come back to the host.
  struct Fetch {
    int64_t sequence;
    /// Each array is filled by its recipe.
    std::vector<Item> items;
    std::function<bool()> is_unwanted;
    /// With the error, if there was one.
    std::function<void(std::exception_ptr)> on_return;
  };
  /// Fetches wait until there are this many, unless they are hurried.
  static constexpr size_t kFetchesAtOnce = 64;

  GpuSubmitter(std::shared_ptr<const Streams> streams, int64_t cap, Counts& counts);
  GpuSubmitter(const GpuSubmitter&) = delete;
  GpuSubmitter& operator=(const GpuSubmitter&) = delete;
  ~GpuSubmitter() { stop(); }

  /// `wake` is called once it is done.
  std::unique_ptr<Ticket> enqueue(std::function<void()> wake);
  void fetch(Fetch fetch);
  void flush(int64_t sequence);
  void stop();

 private:
  struct Delivery;
  struct Queue;

  void serve();
  void deliver(Delivery& delivery, PendingGpuBatch pending);
  void start_fetches(std::vector<Fetch> fetches);
  /// Drops all work in hand, and tells the fetches.
  void recover(const std::exception_ptr& error);

  std::shared_ptr<const Streams> streams_;
  int64_t cap_;
  std::shared_ptr<Queue> queue_;
  std::unique_ptr<Launcher> launcher_;
  /// Started, and oldest first.
  std::deque<Fetch> fetching_;
  std::thread thread_;
};

class GpuSubmitter::Ticket {
 public:
  Ticket(std::shared_ptr<Queue> queue, std::shared_ptr<Delivery> delivery)
      : queue_(std::move(queue)), delivery_(std::move(delivery)) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { close(); }

  void send(PendingGpuBatch pending);
  /// Whether the GPU has all its work, or that has failed.
  bool is_done() const;
  /// Throws what it failed with.
  Batch& result();
  /// Gives up the place, and the batch's share of the cap.
  void close();

 private:
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Delivery> delivery_;
};

}  // namespace feedline::cuda
