#include "prepare/remote_records.h"

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "core/packing.h"
#include "ops/prefix.h"

namespace feedline {
namespace {

constexpr const char* kRecordField = "record";

class RecordSource final : public Source {
 public:
  RecordSource(SourcePtr source, const std::vector<Op>& ops)
      : source_(std::move(source)), prefix_(ops), maker_(*source_, prefix_) {}

  int64_t size() const override { return source_->size(); }
  std::string name(int64_t index) const override { return source_->name(index); }

  Sample read(int64_t index) const override {
    thread_local cpu::CpuBackend backend;
    const SampleMaker::Made made = maker_.make(index, backend);
    if (made.error) throw DataError(made.error->reason());
    Packer packer;
    packer.add_text(made.record);
    packer.add_number(made.head_bytes);
    packer.add_number(static_cast<int64_t>(made.input));
    packer.add_number(static_cast<int64_t>(made.output));
    packer.add_number(made.is_from_lossy ? 1 : 0);
    return {{kRecordField, {Kind::kBytes, packer.block()}}};
  }

 private:
  SourcePtr source_;
  Prefix prefix_;
  SampleMaker maker_;
};

/// Collects the records of consecutive samples.
class RecordJob final : public Job {
 public:
  RecordJob(std::shared_ptr<const PipelineContext> context, int64_t first, int64_t count)
      : Job(std::move(context), count), first_(first), records_(count) {}

  WorkItem item(int64_t slot) const override { return {.index = first_ + slot}; }
  /// Once the job is done, returns the records or throws what it failed with.
  std::deque<std::optional<SampleMaker::Made>>& records() {
    if (failure_) std::rethrow_exception(failure_);
    return records_;
  }

 private:
  void complete(int64_t slot, Backend& /*backend*/) override {
    Unpacker unpacker(slot_at(slot).sample.fields()[kRecordField].field.array);
    SampleMaker::Made& made = records_[slot].emplace();
    made.record = unpacker.text();
    made.head_bytes = unpacker.number(0, std::ssize(made.record));
    made.input = unpacker.number();
    made.output = unpacker.number();
    made.is_from_lossy = unpacker.number(0, 1) == 1;
  }

  void finish(Backend& /*backend*/) override {
    for (const std::unique_ptr<Slot>& slot : slots_) {
      try {
        if (slot->failure) std::rethrow_exception(slot->failure);
      } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): `take` handles a bad sample
      } catch (...) {
        if (!failure_) failure_ = std::current_exception();
      }
    }
  }

  int64_t first_;
  std::deque<std::optional<SampleMaker::Made>> records_;
};

}  // namespace

SourcePtr record_source(SourcePtr source, const std::vector<Op>& ops) {
  return std::make_shared<RecordSource>(std::move(source), ops);
}

std::unique_ptr<Runtime> connect_workers(const RemoteWorkers& workers, const SourcePtr& records,
                                         int threads) {
  const Pipeline pipeline(records, {Op::on(workers.place, {})});
  auto runtime = std::make_unique<Runtime>(pipeline, Settings(), Runtime::Options());
  runtime->start(threads);
  const auto executor = runtime->executors().find<RemoteExecutor>();
  // No training step waits for a record, so making a slow one twice would only waste work.
  executor->set_least_timeout(std::chrono::seconds(60));
  workers.connect(executor);
  return runtime;
}

int64_t RecordSupplier::about_to_read(int64_t index) const {
  if (remote_ == nullptr) return 1;
  return received_.empty() ? std::min(request_size_, end_ - index) : 0;
}

SampleMaker::Made RecordSupplier::take(int64_t index, Backend& backend) {
  if (remote_ == nullptr) return maker_.make(index, backend);
  if (received_.empty()) request(index);
  std::optional<SampleMaker::Made> made = std::move(received_.front());
  received_.pop_front();
  // A bad sample is made once more, since only the maker gives the record that stores its error.
  return made ? std::move(*made) : maker_.make(index, backend);
}

// The size of a request doubles until it takes long enough, or is large enough.
void RecordSupplier::request(int64_t first) {
  constexpr size_t kMostBytes = 16'000'000;
  const Clock::time_point start = Clock::now();
  const auto job = std::make_shared<RecordJob>(remote_->context(), first, about_to_read(first));
  remote_->run(job);
  received_ = std::move(job->records());
  size_t bytes = 0;
  for (const auto& made : received_) bytes += made ? made->record.size() : 0;
  if (Clock::now() - start < std::chrono::milliseconds(200) && bytes < kMostBytes) {
    request_size_ = 2 * job->size();
  }
}

}  // namespace feedline
