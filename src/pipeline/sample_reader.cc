#include "pipeline/sample_reader.h"

#include <algorithm>

#include "core/hash.h"
#include "io/file.h"
#include "pipeline/source_identity.h"
#include "plan/stored_field.h"

namespace feedline {
namespace {

// Of a longer file, a crop had better read its own part.
constexpr int64_t kLongestClipKept = 256'000'000;

Array pack(const PartialSample& sample) {
  Packer packer;
  packer.add_number(static_cast<int64_t>(sample.steps));
  pack_fields(sample.fields, packer);
  return packer.block();
}

PartialSample unpack(Array block) {
  Unpacker unpacker(std::move(block));
  const auto steps = static_cast<size_t>(unpacker.number(0));
  return {unpack_fields(unpacker), steps};
}

int64_t bytes_in(const LazySample& sample) {
  size_t bytes = 0;
  for (const auto& [name, lazy] : sample) bytes += lazy.field.array.byte_size();
  return static_cast<int64_t>(bytes);
}

}  // namespace

/// A small source's next epoch may be read ahead while a sample is still on its way for this one.
/// The second read then waits, and finds it in the cache.
class SampleReader::Turn {
 public:
  Turn(const SampleReader& reader, int64_t index) : reader_(reader), index_(index) {
    std::unique_lock lock(reader.turns_mutex_);
    reader.turn_ended_.wait(lock, [&] { return reader.being_read_.insert(index).second; });
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(reader_.turns_mutex_);
    reader_.being_read_.erase(index_);
    reader_.turn_ended_.notify_all();
  }

 private:
  const SampleReader& reader_;
  int64_t index_;
};

SampleReader::SampleReader(Pipeline pipeline, std::optional<CachePlan> plan)
    : pipeline_(std::move(pipeline)), plan_(std::move(plan)) {
  if (!plan_) return;
  const Source& source = pipeline_.source();
  SampleCache::Key key;
  if (plan_->subject) key = {mix_bits(*plan_->subject) + identity_of(source), version_of(source)};
  key.is_mutable =
      std::ranges::any_of(leaves_of(source), [](const Source* leaf) { return is_mutable(*leaf); });
  tiers_ = std::make_unique<SampleCache>(key, source.size(), plan_->memory, plan_->disk,
                                         [this](int64_t index) { return stamp_to_keep(index); });
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): where there are tiers, there is a plan
std::optional<uint64_t> SampleReader::stamp_to_keep(int64_t index) const {
  const auto [leaf, within] = locate_leaf(pipeline_.source(), index);
  if (!leaf->is_pure()) return plan_->is_for_timing ? std::optional<uint64_t>(0) : std::nullopt;
  const std::optional<uint64_t> stamp = stamp_of(*leaf, within);
  const bool is_on_trust = (plan_->is_named || !plan_->subject) && !is_mutable(*leaf);
  return is_on_trust ? stamp.value_or(0) : stamp;
}

SampleReader::Fetched SampleReader::fetch(int64_t index, bool may_keep) const {
  const bool has_room = may_keep && tiers_ && tiers_->has_room();
  std::optional<Turn> turn;
  if (has_room && plan_->steps.empty()) turn.emplace(*this, index);
  if (std::optional<Array> block = tiers_ ? tiers_->find(index) : std::nullopt) {
    const int64_t bytes = block->size();
    return {unpack(std::move(*block)), true, bytes};
  }
  const std::optional<uint64_t> stamp = has_room ? stamp_to_keep(index) : std::nullopt;
  Fetched fetched{pipeline_.fetch(index)};
  if (stamp && read_whole(fetched.sample.fields)) {
    if (plan_->steps.empty()) {
      tiers_->add(index, *stamp, pack(fetched.sample));
    } else {
      fetched.stamp = stamp;
    }
  }
  fetched.bytes = bytes_in(fetched.sample.fields);
  return fetched;
}

bool SampleReader::read_whole(LazySample& sample) const {
  const int64_t most = std::min(kLongestClipKept, std::max(plan_->memory, plan_->disk));
  for (auto& [name, lazy] : sample) {
    if (lazy.field.unread && lazy.field.unread->size > most) return false;
    lazy.bytes();
  }
  return true;
}

PartialSample SampleReader::take_up(Fetched fetched, int64_t index, Backend& backend) const {
  if (fetched.stamp && tiers_->has_room()) {
    if (std::optional<LazySample> made = after_steps(fetched.sample, index, backend)) {
      fetched.sample = {std::move(*made), pipeline_.prepared_steps() + plan_->steps.size()};
    }
    const Array block = pack(fetched.sample);
    tiers_->add(index, *fetched.stamp, block);
    fetched.sample = unpack(block);  // So that a miss goes on exactly as a hit does.
  }
  return pipeline_.take_up(std::move(fetched.sample), index, backend);
}

// Nothing if to compute the result now could change a batch. The sample is then kept as it was
// read.
std::optional<LazySample> SampleReader::after_steps(const PartialSample& raw, int64_t index,
                                                    Backend& backend) const {
  LazySample sample =
      pipeline_.take_up({mutable_copy(raw.fields), raw.steps}, index, backend).fields;
  for (const Op& step : plan_->steps) apply_step(step, sample, backend);
  if (awaits_resampling(sample) ||
      (plan_->is_cropped_later && has_pending_audio(sample) && has_lossy_clip(raw.fields))) {
    return std::nullopt;
  }
  try {
    for (auto& [name, lazy] : sample) lazy.compute(backend);
  } catch (const DataError&) {
    return std::nullopt;  // A later step may need only a sound part of it.
  }
  return sample;
}
// NOLINTEND(bugprone-unchecked-optional-access)

std::vector<std::string> SampleReader::problems() const {
  return tiers_ ? tiers_->problems() : std::vector<std::string>();
}

}  // namespace feedline
