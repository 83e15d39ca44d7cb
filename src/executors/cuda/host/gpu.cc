#include "executors/cuda/host/gpu.h"

#include "core/fail.h"
#include "executors/cuda/host/deferral.h"
#include "executors/cuda/host/self_check.h"

namespace feedline::cuda {
namespace {

class GpuTask final : public OffloadTask, public std::enable_shared_from_this<GpuTask> {
 public:
  GpuTask(const Gpu& gpu, LazySample& sample, Backend& cpu, IndexStore& indexes)
      : submitter_(gpu.submitter()) {
    for (auto& [name, lazy] : sample) {
      if (!lazy.has_work() || std::ranges::count(lazy.shape(), 0) > 0) continue;
      std::optional<Lowered> lowered;
      if (!lazy.chain() || !lazy.chain()->awaits_resampling()) {
        lowered = lower(lazy, cpu, indexes, gpu.workspace(), true);
      }
      takes_all_ &= lowered && !lowered->fell_back;
      if (!lowered) continue;
      const Array values(lazy.dtype(), lazy.shape());
      results_.set(name, values);
      items_.push_back({values, std::move(lowered->recipe)});
    }
  }

  bool is_empty() const override { return results_.size() == 0; }

  void send(const Sender& sender) override {
    submitter_.fetch({sender.sequence, std::move(items_), sender.has_left,
                      [self = shared_from_this(), on_return = sender.on_return](auto error) {
                        self->error_ = std::move(error);
                        on_return();
                      }});
  }

  // A GPU that has failed takes the model with it, so the CPU does not step in.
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
  bool is_gpu() const override { return true; }
  std::shared_ptr<Device> open(const GpuSettings& gpu) const override {
    return std::make_shared<Gpu>(gpu);
  }

 private:
  std::string name_;
};

const PlaceRegistration kRegistration("cuda", [](const Args& args) -> PlacePtr {
  return std::make_shared<Cuda>(args);
});

}  // namespace

Gpu::Gpu(const GpuSettings& settings)
    : settings_(settings), workspace_(Workspace::within(settings.memory)) {
  const int count = platform().gpu_count();
  if (count == 0) throw DeviceError("cuda: the driver finds no GPU; see CUDA_VISIBLE_DEVICES");
  if (const int number = settings.number.value_or(0); number >= count) {
    fail<DeviceError>("cuda: there is no GPU {}; this process sees {}, numbered from 0", number,
                      count);
  }
}

// Frameworks often choose the GPU after the loader is made.
void Gpu::start() {
  if (submitter_) return;
  auto streams = std::make_shared<const Streams>(settings_.number ? *settings_.number
                                                                  : platform().current_gpu());
  check_against_the_cpu(streams);
  submitter_ = std::make_unique<GpuSubmitter>(std::move(streams), settings_.memory, counts_);
}

std::shared_ptr<OffloadTask> Gpu::prepare(LazySample& sample, Backend& cpu, IndexStore& indexes) {
  return std::make_shared<GpuTask>(*this, sample, cpu, indexes);
}

Dict Gpu::statistics() const {
  return {{"cuda_launches", counts_.launches.load()},
          {"cuda_bytes_to_gpu", counts_.bytes_to_gpu.load()},
          {"cuda_bytes_from_gpu", counts_.bytes_from_gpu.load()}};
}

void Gpu::stop() {
  if (submitter_) submitter_->stop();
}

}  // namespace feedline::cuda
