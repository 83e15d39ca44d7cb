#include "runtime/batch_job.h"

#include "core/fail.h"
#include "core/hash.h"
#include "executors/cuda/host/deferral.h"
#include "executors/cuda/host/gpu.h"

namespace feedline {
namespace {

// With nine samples in ten bad, about one position in a thousand runs out.
constexpr int kMaxSubstitutes = 64;

}  // namespace

BatchJob::BatchJob(const std::shared_ptr<const BatchContext>& workshop,
                   std::shared_ptr<const Order> order, BatchSlice share)
    : Job(workshop, share.samples + share.padding),
      batching_(*workshop),
      order_(std::move(order)),
      share_(std::move(share)),
      members_(slots_.size()) {}

void BatchJob::enlist(int64_t sequence, std::function<void(Wake)> wake) {
  if (const cuda::Gpu* gpu = workshop_->devices.destination()) {
    ticket_ = gpu->submitter().enqueue([wake] { wake(Wake::kConsumer); });
  }
  Job::enlist(sequence, std::move(wake));
}

void BatchJob::cancel() {
  Job::cancel();
  if (ticket_) ticket_->close();
}

Batch& BatchJob::result() {
  if (failure_) std::rethrow_exception(failure_);
  return ticket_ ? ticket_->result() : made_.batch;
}

int64_t BatchJob::position_of(int64_t slot) const {
  return slot >= share_.samples ? share_.first_padding_position + slot - share_.samples
                                : share_.first_position + slot * share_.stride;
}

DrawKey BatchJob::key_at(int64_t position) const {
  return {static_cast<uint64_t>(batching_.seed), static_cast<uint64_t>(share_.before.epoch),
          static_cast<uint64_t>(position)};
}

Pick BatchJob::pick(int64_t slot) const {
  return {key_of(slot), (*order_)[share_.wrap(position_of(slot))]};
}

void BatchJob::substitute(int64_t slot, const DataError& cause) {
  Slot& sample = slots_[slot];
  Member& member = members_[slot];
  const Pipeline& pipeline = workshop_->pipeline;
  const std::string name = pipeline.source().name(sample.source_index);
  // A bad stand-in is reported where its own position comes up.
  if (!stands_in(slot)) member.error.emplace(sample.source_index, name, cause.reason());
  if (slot < share_.samples && batching_.on_error == OnError::kRaise) {
    throw DataError(sample.source_index, name, cause.reason());
  }
  if (member.substitutes == kMaxSubstitutes) {
    throw DataError(sample.source_index, name,
                    fmt::format("{} (and the {} samples tried before it were bad too)",
                                cause.reason(), kMaxSubstitutes));
  }
  static const uint64_t kStream = hash("substitute");
  const DrawKey key = key_of(slot);
  Random draws(key.seed, kStream, key.epoch, key.position);
  // From the epoch's order, so that what a sampler leaves out stays out. The batch's own bucket
  // comes first, but may have no good sample. Earlier draws are made again, and passed over.
  for (int tried = 0; tried <= member.substitutes; ++tried) {
    const PositionRange pool =
        tried < kMaxSubstitutes / 2 ? share_.pool : PositionRange{0, order_->size()};
    sample.source_index = (*order_)[pool.first + draws.below(pool.size)];
  }
  ++member.substitutes;
}

void BatchJob::complete(int64_t slot, Backend& backend) {
  Slot& sample = slots_[slot];
  members_[slot].recipes = {};
  Pipeline::check_fields(sample.fields);
  for (auto& [name, lazy] : sample.fields) {
    if (ticket_ && !batching_.shares && lazy.is_pending()) {
      leave_to_gpu(slot, name, lazy, backend);
    }
    const bool in_place = lazy.is_pending() && lazy.is_stacked();
    lazy.compute(backend, in_place ? place_in_stack(name, lazy, slot) : nullptr);
    bytes_ += static_cast<int64_t>(lazy.field.array.byte_size());
  }
}

void BatchJob::leave_to_gpu(int64_t slot, const std::string& name, LazyField& lazy,
                            Backend& backend) {
  const Devices& devices = workshop_->devices;
  if (!devices.has_tail()) cuda::assign_to_cpu(lazy, backend, true);
  const Array outline(lazy.dtype(), lazy.shape(), nullptr);
  std::optional<cuda::Lowered> lowered =
      cuda::lower(lazy, backend, *workshop_->indexes, devices.destination()->workspace(), false);
  if (devices.has_tail() && lazy.has_work() && outline.size() > 0) {
    slots_[slot].fell_back |= !lowered || lowered->fell_back;
  }
  if (!lowered) {
    lazy.compute(backend);
    return;
  }
  members_[slot].recipes.set(name, std::move(lowered->recipe));
  lazy.set_result(outline);
}

}  // namespace feedline
