#include "executors/remote/process_worker.h"

#include "backends/cpu/cpu_backend.h"
#include "executors/remote/local_socket.h"
#include "executors/remote/messages.h"
#include "pipeline/index_location.h"

namespace feedline {
namespace {

// A reply is sent once it has this size. Small samples then have a system call in common, and a
// large one is sent while it is still in the processor's cache.
constexpr int64_t kReplyBytes = 256'000;

Outcome carry_out(const ProcessWorker& worker, StepTask task, Backend& backend) {
  const Pipeline& pipeline = worker.pipeline;
  const WorkItem& item = task.item;
  worker.status.step.store(nullptr, std::memory_order_relaxed);
  const Clock::time_point start = Clock::now();
  PartialSample given = task.sample ? std::move(*task.sample) : pipeline.read(item);
  const Clock::time_point read = Clock::now();
  const int64_t read_bytes = task.sample ? 0 : bytes_in(given.fields);
  const StepOptions options{.current_step = &worker.status.step};

  Outcome outcome{Outcome::Kind::kMade};
  if (task.is_for_cache && worker.cache) {
    outcome.sample = worker.cache->apply(pipeline, std::move(given), item.index, backend, options);
  } else {
    SampleRunner sample = pipeline.start(std::move(given), item.index, item.key, backend);
    sample.run_to(task.end, backend, options);
    pipeline.run_until_computable(sample, pipeline.steps().size(), backend, options);
    outcome = compute_outcome(pipeline.take(std::move(sample)), backend);
  }
  outcome.counts.read_bytes = read_bytes;
  outcome.times = {read - start, Clock::now() - read};
  return outcome;
}

Outcome outcome_of(const ProcessWorker& worker, StepTask task, Backend& backend) {
  const auto failure = [&](Outcome::Kind kind, const std::string& reason) {
    return Outcome{.kind = kind, .reason = reason, .cause = worker.describe_cause(reason)};
  };
  try {
    return carry_out(worker, std::move(task), backend);
  } catch (const DataError& error) {
    return failure(Outcome::Kind::kBad, error.reason());
  } catch (const std::bad_alloc&) {
    return {Outcome::Kind::kDeclined};
  } catch (const std::exception& error) {
    return failure(Outcome::Kind::kFailed, error.what());
  }
}

}  // namespace

void ProcessWorker::serve(const Descriptor& socket) const {
  cpu::CpuBackend backend(
      std::make_shared<IndexStore>(index_location(pipeline.source(), index_file)));
  while (std::optional<Array> request = receive_message(socket)) {
    std::vector<StepTask> tasks = unpack_tasks(std::move(*request));
    std::vector<Outcome> outcomes;
    int64_t bytes = 0;
    for (int64_t position = 0; position < std::ssize(tasks); ++position) {
      status.position = position;
      outcomes.push_back(outcome_of(*this, std::move(tasks[position]), backend));
      status.position = -1;
      bytes += bytes_in(outcomes.back().sample.fields);
      const bool is_last = position + 1 == std::ssize(tasks);
      if (is_last) on_request_done();
      if (!is_last && bytes < kReplyBytes) continue;
      if (!send_message(socket, pack_reply(outcomes))) return;
      outcomes.clear();
      bytes = 0;
    }
  }
}

}  // namespace feedline
