#include "executors/remote/process_executor.h"

#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <system_error>

#include "core/fail.h"
#include "core/geometry.h"
#include "executors/remote/local_socket.h"
#include "pipeline/source_identity.h"

namespace feedline {
namespace {

// A round trip costs about 50 µs, which is 0.5% of this. Longer requests would leave some workers
// idle at the end of a batch.
constexpr double kRequestSeconds = 0.01;
constexpr int64_t kMostRequestBytes = 1'000'000;
// So many requests for each worker are prefetched, which lets the others go on past a slow sample.
constexpr int64_t kRequestsAhead = 4;
constexpr int64_t kMostPrefetchedBytes = 512'000'000;
constexpr int kMostIdleDeaths = 5;
constexpr size_t kMostCauses = 1024;

std::string describe_end(int wait_status) {
  if (wait_status < 0) return "it vanished";
  if (WIFEXITED(wait_status)) return fmt::format("exit status {}", WEXITSTATUS(wait_status));
  const int signal = WTERMSIG(wait_status);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the names of known signals are constants
  return fmt::format("signal {}, {}{}", signal, strsignal(signal),
                     signal == SIGKILL ? "; the machine may be out of memory" : "");
}

std::exception_ptr failure_of(const Outcome& outcome) {
  switch (outcome.kind) {
    case Outcome::Kind::kMade:
      return nullptr;
    case Outcome::Kind::kBad:
      return std::make_exception_ptr(DataError(outcome.reason));
    case Outcome::Kind::kDeclined:
      return std::make_exception_ptr(std::bad_alloc());
    default:
      return std::make_exception_ptr(Error(outcome.reason));
  }
}

void fail_task(StepTask& task, std::exception_ptr failure) {
  task.failure = std::move(failure);
  task.queue->give_to_workers(task.slot);
}

}  // namespace

void ProcessExecutor::plan(std::vector<SegmentPlan>& segments) {
  for (SegmentPlan& plan : segments) {
    if (plan.executor != this) continue;
    plan.where = "worker processes";
    plan.enters = plan.offloads = false;
  }
}

bool ProcessExecutor::reads(int64_t index) const {
  if (!applies_steps_) return false;
  const Source* leaf = locate_leaf(pipeline_.source(), index).first;
  const std::scoped_lock lock(mutex_);
  return std::ranges::binary_search(datasets_, leaf);
}

void ProcessExecutor::start_task(std::shared_ptr<StepTask> task) {
  const std::scoped_lock lock(mutex_);
  enqueue({std::move(task)});
}

void ProcessExecutor::enqueue(Queued queued) {
  const auto sequence = [](const Queued& each) { return each.task->sequence; };
  const bool is_last = queue_.empty() || sequence(queue_.back()) <= sequence(queued);
  const auto at =
      is_last ? queue_.end() : std::ranges::upper_bound(queue_, sequence(queued), {}, sequence);
  queue_.insert(at, std::move(queued));
  task_arrived_.notify_one();
}

void ProcessExecutor::requeue(const Link& link) {
  for (const Queued& queued : std::span(link.request).subspan(link.answered)) enqueue(queued);
}

int64_t ProcessExecutor::request_size() const {
  return sample_seconds_ > 0 ? 1 + static_cast<int64_t>(kRequestSeconds / sample_seconds_) : 1;
}

int64_t ProcessExecutor::batches_ahead(int64_t batch_size, int64_t sample_bytes) const {
  const int64_t for_others = next()->batches_ahead(batch_size, sample_bytes);
  const std::scoped_lock lock(mutex_);
  const int64_t wanted = kRequestsAhead * std::ssize(links_) * std::min(request_size(), batch_size);
  const int64_t fitting = kMostPrefetchedBytes / std::max<int64_t>(sample_bytes, 1);
  return for_others + std::min(wanted, fitting) / batch_size;
}

Dict ProcessExecutor::statistics() const {
  const std::scoped_lock lock(mutex_);
  if (most_workers_ == 0) return {};
  return {{"processes", most_workers_}, {"process_deaths", deaths_}};
}

std::string ProcessExecutor::describe_stall() const {
  const std::scoped_lock lock(mutex_);
  const StepTask* oldest = nullptr;
  const Operator* step = nullptr;
  for (const Link& link : links_) {
    const int64_t position = link.status->position;
    if (position < 0 || position >= std::ssize(link.request)) continue;
    const StepTask& task = *link.request[position].task;
    if (oldest != nullptr && oldest->sequence <= task.sequence) continue;
    oldest = &task;
    step = link.status->step;
  }
  if (oldest == nullptr) {
    const auto is_asked = [](const Link& link) { return !link.request.empty(); };
    return std::ranges::any_of(links_, is_asked) ? "the worker processes are starting" : "";
  }
  return fmt::format("{} is {}, in a worker process", pipeline_.source().name(oldest->item.index),
                     step != nullptr ? "in " + step->describe() : "being read");
}

void ProcessExecutor::take_work(std::vector<const Source*> datasets) {
  std::ranges::sort(datasets);
  const std::scoped_lock lock(mutex_);
  datasets_ = std::move(datasets);
  applies_steps_ = true;
}

void ProcessExecutor::take_no_work() { applies_steps_ = false; }

void ProcessExecutor::connect(Descriptor launcher, const ProcessStatuses& statuses) {
  const std::scoped_lock connecting(connection_mutex_);
  disconnect();
  launcher_ = std::move(launcher);
  statuses_ = statuses;
  {
    const std::scoped_lock lock(mutex_);
    for (int number = 0; number < statuses.size(); ++number) links_.push_back({&statuses[number]});
    most_workers_ = std::max<int64_t>(most_workers_, statuses.size());
  }
  threads_ = std::make_unique<ThreadGroup>();
  try {
    for (int number = 0; number < statuses.size(); ++number) {
      threads_->start("feedline link", [this, number] { run_link(number); });
    }
  } catch (const std::system_error& error) {
    disconnect();
    fail<ConfigError>("Loader: cannot start {} worker processes: {}; ask for fewer",
                      statuses.size(), error.what());
  }
}

// It shuts the sockets down, since closing them has no effect while another fork has copies.
void ProcessExecutor::disconnect() {
  const std::scoped_lock connecting(connection_mutex_);
  if (!threads_) return;
  {
    const std::scoped_lock lock(mutex_);
    // This comes first, so that no link takes a closed socket for a failure.
    is_disconnecting_ = true;
    shutdown(launcher_.get(), SHUT_RDWR);
    for (const Link& link : links_) shutdown(link.socket.get(), SHUT_RDWR);
    task_arrived_.notify_all();
  }
  threads_ = nullptr;
  launcher_ = {};
  const std::scoped_lock lock(mutex_);
  links_.clear();
  // The samples on their way to a Filter belong to no batch, and so are left to the next workers.
  if (pipeline_.filtered_steps() == 0) queue_.clear();
  is_disconnecting_ = is_lost_ = false;
}

bool ProcessExecutor::is_lost() const {
  const std::scoped_lock lock(mutex_);
  return is_lost_;
}

std::string ProcessExecutor::cause_of(const std::string& reason) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [message, cause] : causes_) {
    if (message == reason) return cause;
  }
  return "";
}

void ProcessExecutor::run_link(int number) {
  Link& link = links_[number];
  while (await_request(link)) {
    try {
      if (!link.socket) launch_worker(number);
      if (!exchange(link)) handle_death(link);
    } catch (...) {
      fail_request(link, std::current_exception());
    }
  }
}

// A request stays within one job, so that a slow sample holds up no earlier batch.
bool ProcessExecutor::await_request(Link& link) {
  std::unique_lock lock(mutex_);
  link.request.clear();
  link.answered = 0;
  task_arrived_.wait(lock, [&] {
    while (!queue_.empty() && queue_.front().task->queue->is_cancelled()) queue_.pop_front();
    return is_disconnecting_ || !queue_.empty();
  });
  if (is_disconnecting_) return false;
  const int64_t size = std::min(request_size(), divide_up(std::ssize(queue_), std::ssize(links_)));
  const int64_t job = queue_.front().task->sequence;
  for (int64_t bytes = 0; std::ssize(link.request) < size && bytes < kMostRequestBytes &&
                          !queue_.empty() && queue_.front().task->sequence == job;
       queue_.pop_front()) {
    const StepTask& task = *link.request.emplace_back(std::move(queue_.front())).task;
    if (task.sample) bytes += bytes_in(task.sample->fields);
  }
  if (!queue_.empty()) task_arrived_.notify_one();
  return true;
}

void ProcessExecutor::launch_worker(int number) {
  Link& link = links_[number];
  link.status->position = -1;
  link.status->wait_status = -1;
  try {
    Descriptor socket = send_new_socket(launcher_, number);
    const std::scoped_lock lock(mutex_);
    link.socket = std::move(socket);
    if (is_disconnecting_) shutdown(link.socket.get(), SHUT_RDWR);
  } catch (const Error&) {
    const std::scoped_lock lock(mutex_);
    is_lost_ = true;
    throw;
  }
}

bool ProcessExecutor::exchange(Link& link) {
  const Clock::time_point start = Clock::now();
  std::vector<const StepTask*> tasks;
  tasks.reserve(link.request.size());
  for (const Queued& queued : link.request) tasks.push_back(queued.task.get());
  if (!send_message(link.socket, pack_tasks(tasks))) return false;
  while (link.answered < link.request.size()) {
    std::optional<Array> reply = receive_message(link.socket);
    if (!reply) return false;
    deliver(link, unpack_reply(std::move(*reply), Unpacker::Arrays::kShared));
  }

  const Clock::duration taken = Clock::now() - start;
  const double each =
      std::chrono::duration<double>(taken).count() / static_cast<double>(tasks.size());
  const std::scoped_lock lock(mutex_);
  // It falls at once, so that the worker's start, which is in its first request, is soon forgotten.
  sample_seconds_ = sample_seconds_ > 0 ? std::min(each, 0.8 * sample_seconds_ + 0.2 * each) : each;
  link.idle_deaths = 0;
  return true;
}

void ProcessExecutor::deliver(Link& link, std::vector<Outcome> outcomes) {
  if (outcomes.size() > link.request.size() - link.answered) throw Error("a reply is too long");
  std::vector<int64_t> slots;
  slots.reserve(outcomes.size());
  for (Outcome& outcome : outcomes) {
    StepTask& task = *link.request[link.answered + slots.size()].task;
    task.failure = failure_of(outcome);
    task.sample = std::move(outcome.sample);
    task.read_bytes = outcome.counts.read_bytes;
    task.times = outcome.times;
    slots.push_back(task.slot);
    if (outcome.cause.empty()) continue;
    const std::scoped_lock lock(mutex_);
    if (causes_.size() == kMostCauses) causes_.pop_back();
    causes_.emplace_front(std::move(outcome.reason), std::move(outcome.cause));
  }
  link.answered += slots.size();
  link.request.front().task->queue->give_to_workers(slots);
}

// The launcher keeps the worker's end of the socket open until it has recorded how the worker
// ended.
void ProcessExecutor::handle_death(Link& link) {
  const std::scoped_lock lock(mutex_);
  link.socket = {};
  if (is_disconnecting_) return requeue(link);
  ++deaths_;
  const int64_t culprit = link.status->position.exchange(-1);
  const std::string end = describe_end(link.status->wait_status);
  link.idle_deaths = culprit < 0 ? link.idle_deaths + 1 : 0;
  if (link.idle_deaths >= kMostIdleDeaths) {
    is_lost_ = true;
    fail<Error>("Loader: worker processes keep dying as they start ({})", end);
  }
  for (; link.answered < link.request.size(); ++link.answered) {
    Queued queued = link.request[link.answered];
    if (std::cmp_not_equal(link.answered, culprit) || ++queued.deaths < kMostDeaths) {
      enqueue(std::move(queued));
      continue;
    }
    const Operator* step = link.status->step;
    fail_task(*queued.task,
              std::make_exception_ptr(DataError(fmt::format(
                  "{} worker processes died {} ({})", kMostDeaths,
                  step != nullptr ? "in " + step->describe() : "while reading it", end))));
  }
}

void ProcessExecutor::fail_request(Link& link, const std::exception_ptr& failure) {
  {
    // The worker may be in the middle of a reply, so it is replaced.
    const std::scoped_lock lock(mutex_);
    shutdown(link.socket.get(), SHUT_RDWR);
    link.socket = {};
    if (is_disconnecting_) return requeue(link);
  }
  for (const Queued& queued : std::span(link.request).subspan(link.answered)) {
    fail_task(*queued.task, failure);
  }
}

}  // namespace feedline
