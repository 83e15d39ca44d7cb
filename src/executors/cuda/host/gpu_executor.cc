// Registers the place "cuda". Its executor runs segments on a GPU, and delivers batches there.

#include "core/fail.h"
#include "executors/cuda/host/field_lowering.h"
#include "executors/cuda/host/gpu_sink.h"
#include "executors/cuda/host/self_check.h"
#include "runtime/batch_job.h"

namespace feedline::cuda {
namespace {

class GpuTask final : public OffloadTask, public std::enable_shared_from_this<GpuTask> {
 public:
  GpuTask(GpuSubmitter& submitter, const Workspace& workspace, LazySample& sample, Backend& cpu,
          IndexStore& indexes)
      : submitter_(submitter) {
    for (auto& [name, lazy] : sample) {
      if (!lazy.has_work() || std::ranges::count(lazy.shape(), 0) > 0) continue;
      std::optional<Lowered> lowered;
      if (!lazy.chain() || !lazy.chain()->awaits_resampling()) {
        lowered = lower(lazy, cpu, indexes, workspace, true);
      }
      takes_all_ &= lowered && !lowered->fell_back;
      if (!lowered) continue;
      const Array values(lazy.dtype(), lazy.shape());
      results_.set(name, values);
      items_.push_back({values, std::move(lowered->program)});
    }
  }

  bool is_empty() const override { return results_.size() == 0; }

  void submit(const Submission& submission) override {
    submitter_.read_back({submission.sequence, std::move(items_), submission.is_cancelled,
                          [self = shared_from_this(), on_done = submission.on_done](auto error) {
                            self->error_ = std::move(error);
                            on_done();
                          }});
  }

  // The CPU does not take over after an error, since the model has lost its GPU too.
  bool collect(LazySample& sample) override {
    if (error_) std::rethrow_exception(error_);
    for (const auto& [name, values] : results_) sample[name].set_result(values);
    return takes_all_;
  }

 private:
  GpuSubmitter& submitter_;
  std::vector<Item> items_;
  Named<Array> results_;
  bool takes_all_ = true;
  std::exception_ptr error_;
};

class Cuda final : public Place {
 public:
  explicit Cuda(const Args& args) : name_(args.text("place")) {}

  Value spec() const override { return name_; }
  std::string_view name() const override { return name_; }
  std::string_view why_unsupported(Requirement requirement) const override {
    return requirement == Requirement::kValues ? "it needs its input on the CPU; put it outside On"
                                               : "";
  }
  std::string_view type() const override { return "cuda"; }
  bool is_gpu() const override { return true; }

 private:
  std::string name_;
};

// Returns the number of the GPU that the loader names, if it names one.
std::optional<int> named_gpu(const ExecutorOptions& options) {
  std::optional<int> chosen = gpu_number(options.settings.device);
  for (const Sequence::Segment& segment : options.pipeline.steps().segments()) {
    const auto number = segment.place ? gpu_number(segment.place->name()) : std::nullopt;
    if (number && chosen && number != chosen) {
      fail<ConfigError>("Loader: it uses one GPU, but is given both cuda:{} and cuda:{}", *chosen,
                        *number);
    }
    if (number) chosen = number;
  }
  return chosen;
}

class GpuExecutor final : public Executor {
 public:
  explicit GpuExecutor(const ExecutorOptions& options)
      : number_(named_gpu(options)),
        memory_(options.settings.gpu_memory),
        workspace_(Workspace::within(memory_)),
        delivers_(is_gpu_name(options.settings.device)),
        may_keep_results_(delivers_ && options.settings.share.empty()) {
    const int count = platform().gpu_count();
    if (count == 0) throw DeviceError("cuda: the driver finds no GPU; see CUDA_VISIBLE_DEVICES");
    if (const int number = number_.value_or(0); number >= count) {
      fail<DeviceError>("cuda: there is no GPU {}; this process sees {}, numbered from 0", number,
                        count);
    }
  }

  // If batches are delivered on the GPU, the results of its last segment stay there, and it also
  // runs the steps that follow. Batches that other jobs use must be finished on the host instead.
  void plan(std::vector<SegmentPlan>& segments) override {
    size_t first_kept = segments.size();
    for (size_t number = segments.size(); may_keep_results_ && number-- > 0;) {
      if (segments[number].executor == this) {
        first_kept = number;
      } else if (!segments[number].segment.may_follow) {
        break;
      }
    }
    runs_last_segments_ = first_kept < segments.size();
    for (size_t number = 0; number < segments.size(); ++number) {
      SegmentPlan& plan = segments[number];
      if (number >= first_kept) {
        plan.executor = this;
        plan.enters = number == first_kept;
        plan.offloads = false;
      }
      if (plan.executor != this) continue;
      plan.where = "the GPU";
      plan.options.on_gpu = true;
      offloads_ |= plan.offloads;
    }
  }

  // The GPU is opened only now, because frameworks often choose it after the loader is made.
  void start(const StreamInfo& /*stream*/) override {
    if (submitter_) return;
    auto streams = std::make_shared<const Streams>(number_ ? *number_ : platform().current_gpu());
    check_against_the_cpu(streams);
    staging_ = std::make_shared<StagingPool>(streams->driver, workspace_.slot_bytes);
    submitter_ = std::make_unique<GpuSubmitter>(std::move(streams), memory_, counts_);
  }

  void stop() override {
    if (submitter_) submitter_->stop();
  }

  void submit(const std::shared_ptr<Job>& job) override {
    if (auto* batch = delivers_ ? dynamic_cast<BatchJob*>(job.get()) : nullptr) {
      batch->wrap_sink<GpuSink>(
          submitter_->enqueue([queue = job->queue()] { queue->wake(Wake::kConsumer); }),
          GpuSink::Options{job->size(), workspace_, job->context().indexes, staging_,
                           runs_last_segments_});
    }
    next()->submit(job);
  }

  void enter(LazySample& sample, Backend& cpu) override {
    for (auto& [name, field] : sample) assign_to_cpu(field, cpu, false);
  }

  std::shared_ptr<OffloadTask> offload(LazySample& sample, Backend& cpu,
                                       IndexStore& indexes) override {
    return std::make_shared<GpuTask>(*submitter_, workspace_, sample, cpu, indexes);
  }

  void flush(int64_t sequence) override { submitter_->flush(sequence); }

  // One group of tasks runs on the GPU while the next fills.
  Lookahead lookahead() const override {
    return {.samples = offloads_ ? int64_t{2} * int64_t{GpuSubmitter::kReadbacksAtOnce} : 0,
            .batches = delivers_ ? 1 : 0};
  }

  Dict statistics() const override {
    return {{"cuda_launches", counts_.launches.load()},
            {"cuda_bytes_to_gpu", counts_.bytes_to_gpu.load()},
            {"cuda_bytes_from_gpu", counts_.bytes_from_gpu.load()}};
  }

 private:
  const std::optional<int> number_;
  const int64_t memory_;
  const Workspace workspace_;
  const bool delivers_;
  const bool may_keep_results_;
  bool runs_last_segments_ = false;
  bool offloads_ = false;
  Counts counts_;
  std::shared_ptr<StagingPool> staging_;
  std::unique_ptr<GpuSubmitter> submitter_;
};

const ExecutorRegistration kRegistration({
    .name = "cuda",
    .read_place = [](const Args& args) -> PlacePtr { return std::make_shared<Cuda>(args); },
    .is_requested = [](const Settings& settings) { return is_gpu_name(settings.device); },
    .open = [](const ExecutorOptions& options) -> std::shared_ptr<Executor> {
      return std::make_shared<GpuExecutor>(options);
    },
    .order = ChainOrder::kDelivery,
});

}  // namespace
}  // namespace feedline::cuda
