#pragma once

#include <optional>
#include <vector>

#include "runtime/job.h"

namespace feedline {

/// Takes samples through the steps up to a pipeline's last Filter. Only then is it known which
/// batch each belongs to.
class FilterJob final : public Job {
 public:
  /// Both members are empty for a sample that a Filter has dropped.
  struct Outcome {
    std::optional<PartialSample> sample;
    std::optional<DataError> error;
  };

  FilterJob(const std::shared_ptr<const PipelineContext>& context, std::vector<WorkItem> items);

  WorkItem item(int64_t slot) const override { return items_[slot]; }
  /// Returns each item's outcome, once the job is done. Throws a failure that is no sample's fault.
  std::vector<Outcome> take_outcomes();

 private:
  size_t last_step() const override { return context_->pipeline.filtered_steps(); }
  void complete(int64_t slot, Backend& backend) override;
  void finish(Backend& backend) override;

  std::vector<WorkItem> items_;
  std::vector<Outcome> outcomes_;
};

}  // namespace feedline
