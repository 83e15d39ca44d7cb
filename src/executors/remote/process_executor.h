#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>

#include "core/threads/thread_group.h"
#include "executors/remote/messages.h"
#include "executors/remote/process_statuses.h"
#include "io/descriptor.h"
#include "pipeline/cache_plan.h"
#include "runtime/step_executor.h"

namespace feedline {

/// Has worker processes read Python datasets, and apply the steps within `On(Processes())`.
///
/// It forks nothing itself. A front end forks a *launcher*, and calls `connect`; until then the
/// worker threads do all the work. The launcher forks a ProcessWorker whenever it is sent a socket.
///
/// Unlike RemoteExecutor, it sends a sample to one worker only, and never falls back to this
/// process: the user's code may have effects, or may crash.
class ProcessExecutor final : public StepExecutor {
 public:
  /// A sample is bad once this many workers have died on it.
  static constexpr int kMostDeaths = 3;

  ProcessExecutor(Pipeline pipeline, std::optional<CachePlan> cache, std::string index_file)
      : pipeline_(std::move(pipeline)),
        cache_(std::move(cache)),
        index_file_(std::move(index_file)) {}
  ~ProcessExecutor() override { disconnect(); }

  void plan(std::vector<SegmentPlan>& segments) override;
  bool is_in_use() const override { return applies_steps_; }
  bool reads(int64_t index) const override;
  bool applies_steps() const override { return applies_steps_; }
  void start_task(std::shared_ptr<StepTask> task) override;
  int64_t batches_ahead(int64_t batch_size, int64_t sample_bytes) const override;
  Dict statistics() const override;
  std::string describe_stall() const override;
  void stop() override { disconnect(); }

  // The front end calls the rest.

  /// From now on, has workers read these leaves of the source, and apply the steps. Tasks wait
  /// until `connect`.
  void take_work(std::vector<const Source*> datasets);
  /// Leaves all work to the worker threads again.
  void take_no_work();
  /// Ends any earlier connection, and starts a thread for each of the launcher's workers.
  void connect(Descriptor launcher, const ProcessStatuses& statuses);
  /// Tells the launcher and its workers to end. The jobs whose samples they hold never finish.
  void disconnect();
  /// Returns whether workers can no longer be started. Every task then fails with an Error.
  bool is_lost() const;
  /// Returns what `ProcessWorker::describe_cause` gave for a recent error message, or "".
  std::string cause_of(const std::string& reason) const;

  // A forked worker may call these two.
  const Pipeline& pipeline() const { return pipeline_; }
  const std::optional<CachePlan>& cache() const { return cache_; }
  const std::string& index_file() const { return index_file_; }

 private:
  struct Queued {
    std::shared_ptr<StepTask> task;
    /// How many workers have died on it.
    int deaths = 0;
  };
  /// One thread's connection to a worker. Only that thread changes it, and it then holds the mutex.
  struct Link {
    ProcessStatus* status = nullptr;
    /// Closed until the worker is first needed, and after it dies.
    Descriptor socket = {};
    /// The tasks that the worker has been sent. All are of one job.
    std::vector<Queued> request = {};
    /// How many of them it has answered.
    size_t answered = 0;
    /// How many workers in a row have died while they were in no sample.
    int idle_deaths = 0;
  };

  void run_link(int number);
  bool await_request(Link& link);
  void launch_worker(int number);
  /// Sends the link's request, and delivers the replies. Returns false if the worker is gone.
  bool exchange(Link& link);
  void deliver(Link& link, std::vector<Outcome> outcomes);
  void handle_death(Link& link);
  void fail_request(Link& link, const std::exception_ptr& failure);
  // The caller of these three must hold the mutex.
  int64_t request_size() const;
  void enqueue(Queued queued);
  /// Puts back the tasks that `link` has not answered.
  void requeue(const Link& link);

  const Pipeline pipeline_;
  const std::optional<CachePlan> cache_;
  const std::string index_file_;
  std::atomic<bool> applies_steps_ = false;

  /// Keeps `connect` and `disconnect` apart, since any thread may close a loader.
  std::recursive_mutex connection_mutex_;
  Descriptor launcher_;
  std::optional<ProcessStatuses> statuses_;
  std::unique_ptr<ThreadGroup> threads_;

  mutable std::mutex mutex_;
  std::condition_variable task_arrived_;
  std::vector<const Source*> datasets_;
  std::vector<Link> links_;
  /// Sorted by job, the oldest first.
  std::deque<Queued> queue_;
  bool is_disconnecting_ = false;
  bool is_lost_ = false;
  std::deque<std::pair<std::string, std::string>> causes_;
  /// A running mean of the seconds that a worker takes for a sample, or 0 before the first reply.
  double sample_seconds_ = 0;
  int64_t most_workers_ = 0;
  int64_t deaths_ = 0;
};

}  // namespace feedline
