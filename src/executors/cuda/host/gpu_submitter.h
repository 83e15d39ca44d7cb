#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <thread>

#include "executors/cuda/host/pending_batch.h"

namespace feedline::cuda {

/// The one thread that submits a loader's work to its GPU, so that no worker thread waits for the
/// bus.
class GpuSubmitter {
 public:
  /// A batch's position in the queue. Batches start in the order of their reservations, and only
  /// while the batches not yet handed to the user, and those being freed, fit the memory limit.
  class Reservation;

  /// Work whose results are copied back to the host.
  struct Readback {
    int64_t sequence;
    /// Each item's array is filled by its program.
    std::vector<Item> items;
    std::function<bool()> is_cancelled;
    /// Called when the work has ended, with the error if there was one.
    std::function<void(std::exception_ptr)> on_done;
  };
  /// Readbacks wait until there are this many, or until `flush` is called.
  static constexpr size_t kReadbacksAtOnce = 64;

  GpuSubmitter(std::shared_ptr<const Streams> streams, int64_t cap, Counts& counts);
  GpuSubmitter(const GpuSubmitter&) = delete;
  GpuSubmitter& operator=(const GpuSubmitter&) = delete;
  ~GpuSubmitter() { stop(); }

  /// Reserves the next position in the queue. `wake` is called once the batch is done.
  std::unique_ptr<Reservation> enqueue(std::function<void()> wake);
  void read_back(Readback readback);
  void flush(int64_t sequence);
  void stop();

 private:
  struct Delivery;
  struct Queue;

  void serve();
  void deliver(Delivery& delivery, PendingGpuBatch pending);
  void start_readbacks(std::vector<Readback> readbacks);
  /// Drops all work in progress, and fails the running readbacks with `error`.
  void recover(const std::exception_ptr& error);

  std::shared_ptr<const Streams> streams_;
  int64_t cap_;
  std::shared_ptr<Queue> queue_;
  std::unique_ptr<Launcher> launcher_;
  /// The readbacks that have started, oldest first.
  std::deque<Readback> started_readbacks_;
  std::thread thread_;
};

class GpuSubmitter::Reservation {
 public:
  Reservation(std::shared_ptr<Queue> queue, std::shared_ptr<Delivery> delivery)
      : queue_(std::move(queue)), delivery_(std::move(delivery)) {}
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;
  ~Reservation() { close(); }

  void send(PendingGpuBatch pending);
  /// Returns whether all of the batch's work has been queued on the GPU, or that has failed.
  bool is_done() const;
  /// Returns the batch, or throws the error that it failed with.
  Batch& result();
  /// Gives up the position in the queue, and stops counting the batch against the memory limit.
  void close();

 private:
  std::shared_ptr<Queue> queue_;
  std::shared_ptr<Delivery> delivery_;
};

}  // namespace feedline::cuda
