#pragma once

#include "executors/cuda/host/gpu_submitter.h"
#include "plan/device.h"

namespace feedline::cuda {

/// A loader's GPU. As a Device it runs segments whose results come back; it also takes whole
/// batches.
class Gpu final : public Device {
 public:
  /// Throws DeviceError if it is missing. It takes nothing until `start`.
  explicit Gpu(const GpuSettings& settings);

  void start() override;
  std::shared_ptr<OffloadTask> prepare(LazySample& sample, Backend& cpu,
                                       IndexStore& indexes) override;
  void flush(int64_t sequence) override { submitter_->flush(sequence); }
  int64_t samples_ahead() const override { return 2 * GpuSubmitter::kFetchesAtOnce; }
  Dict statistics() const override;
  void stop() override;

  const Workspace& workspace() const { return workspace_; }
  /// Once it has started.
  GpuSubmitter& submitter() const { return *submitter_; }

 private:
  GpuSettings settings_;
  Workspace workspace_;
  Counts counts_;
  std::unique_ptr<GpuSubmitter> submitter_;
};

}  // namespace feedline::cuda
