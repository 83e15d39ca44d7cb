#pragma once

#include "executors/cuda/host/gpu_submitter.h"
#include "executors/cuda/host/staging.h"
#include "runtime/batch_sink.h"
#include "store/index_store.h"

namespace feedline::cuda {

/// Delivers a batch on a GPU. The samples' pending work goes with it, so the GPU computes it
/// straight into the batch.
class GpuSink final : public BatchSink {
 public:
  struct Options {
    int64_t slots;
    Workspace workspace;
    std::shared_ptr<IndexStore> indexes;
    std::shared_ptr<StagingPool> staging;
    /// Whether the pipeline's last segments are on the GPU. If not, it does only the conversions.
    bool runs_last_segments;
  };

  /// `host` holds the fields that the CPU computes.
  GpuSink(std::unique_ptr<BatchSink> host, std::unique_ptr<GpuSubmitter::Reservation> reservation,
          Options options)
      : host_(std::move(host)),
        reservation_(std::move(reservation)),
        options_(std::move(options)),
        staging_(options_.staging, options_.slots),
        programs_(options_.slots) {}

  std::shared_ptr<void> allocate(std::string_view field, size_t bytes) override {
    return host_->allocate(field, bytes);
  }
  bool defer(int64_t slot, LazySample& sample, Backend& cpu) override;
  bool has_deferred(const std::string& field) const override;
  void assemble_deferred(const std::string& name, BatchField& field,
                         const std::optional<BatchPadding>& padding,
                         std::span<Array> samples) override;
  void deliver(AssembledBatch& assembled, BatchSteps steps, Backend& cpu) override;
  void fail() override;
  void cancel() override { reservation_->close(); }
  bool is_done() const override { return reservation_->is_done(); }
  Batch& result() override { return reservation_->result(); }

 private:
  std::unique_ptr<BatchSink> host_;
  std::unique_ptr<GpuSubmitter::Reservation> reservation_;
  Options options_;
  BatchStaging staging_;
  /// For each slot, the fields that the GPU is to compute.
  std::vector<Named<GpuProgram>> programs_;
  Named<std::vector<Item>> items_;
};

}  // namespace feedline::cuda
