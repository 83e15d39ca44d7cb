#include "runtime/filter_job.h"

#include "ops/filter.h"

namespace feedline {

FilterJob::FilterJob(const std::shared_ptr<const PipelineContext>& context,
                     std::vector<WorkItem> items)
    : Job(context, std::ssize(items)), items_(std::move(items)), outcomes_(items_.size()) {}

void FilterJob::complete(int64_t slot, Backend& /*backend*/) {
  outcomes_[slot].sample = context_->pipeline.take(std::move(slot_at(slot).sample));
}

void FilterJob::finish(Backend& /*backend*/) {
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    items_[slot].payload = nullptr;
    try {
      if (slots_[slot]->failure) std::rethrow_exception(slots_[slot]->failure);
    } catch (const SampleDropped&) {  // NOLINT(bugprone-empty-catch): its outcome stays empty
    } catch (const DataError& error) {
      const int64_t index = items_[slot].index;
      outcomes_[slot].error.emplace(index, context_->pipeline.source().name(index), error.reason());
    } catch (...) {
      failure_ = std::current_exception();
    }
  }
}

std::vector<FilterJob::Outcome> FilterJob::take_outcomes() {
  if (failure_) std::rethrow_exception(failure_);
  return std::move(outcomes_);
}

}  // namespace feedline
