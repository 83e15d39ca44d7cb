#include "pipeline/sample_reader.h"

#include <algorithm>

#include "core/hash.h"
#include "io/file.h"
#include "pipeline/source_identity.h"
#include "plan/stored_field.h"

namespace feedline {
namespace {

// A longer file is not cached, since it is cheaper for a crop to read only its own part.
constexpr int64_t kLongestCachedFile = 256'000'000;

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

}  // namespace

/// Lets one thread at a time read a given sample. With a small source, the next epoch may ask for a
/// sample that is still being read for this one. It then waits, and finds the sample in the cache.
class SampleReader::IndexLock {
 public:
  IndexLock(const SampleReader& reader, int64_t index) : reader_(reader), index_(index) {
    std::unique_lock lock(reader.locks_mutex_);
    while (!reader.being_read_.insert(index).second) reader.unlocked_.wait(lock);
  }
  IndexLock(const IndexLock&) = delete;
  IndexLock& operator=(const IndexLock&) = delete;
  ~IndexLock() {
    const std::scoped_lock lock(reader_.locks_mutex_);
    reader_.being_read_.erase(index_);
    reader_.unlocked_.notify_all();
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
  if (plan_->key) key = {mix_bits(*plan_->key) + identity_of(source), version_of(source)};
  key.is_mutable =
      std::ranges::any_of(leaves_of(source), [](const Source* leaf) { return is_mutable(*leaf); });
  cache_ = std::make_unique<SampleCache>(key, source.size(), plan_->memory, plan_->disk,
                                         [this](int64_t index) { return stamp_to_keep(index); });
}

// NOLINTBEGIN(bugprone-unchecked-optional-access): where there is a cache, there is a plan
std::optional<uint64_t> SampleReader::stamp_to_keep(int64_t index) const {
  const auto [leaf, within] = locate_leaf(pipeline_.source(), index);
  if (!leaf->is_pure()) return plan_->is_for_timing ? std::optional<uint64_t>(0) : std::nullopt;
  const std::optional<uint64_t> stamp = stamp_of(*leaf, within);
  const bool needs_no_stamp = (plan_->is_named || !plan_->key) && !is_mutable(*leaf);
  return needs_no_stamp ? stamp.value_or(0) : stamp;
}

SampleReader::Fetched SampleReader::fetch(const WorkItem& item, bool leave_unread) const {
  if (item.payload) {
    // Steps may change arrays in place, and the supplier may use the payload again for padding.
    PartialSample sample = item.payload();
    const int64_t bytes = bytes_in(sample.fields);
    return {.sample = {mutable_copy(std::move(sample.fields)), sample.steps}, .bytes = bytes};
  }
  const int64_t index = item.index;
  const bool has_room = item.may_be_cached && cache_ && cache_->has_room();
  std::optional<IndexLock> lock;
  if (has_room && plan_->steps.empty()) lock.emplace(*this, index);
  if (std::optional<Array> block = cache_ ? cache_->find(index) : std::nullopt) {
    const int64_t bytes = block->size();
    return {unpack(std::move(*block)), true, bytes};
  }
  const std::optional<uint64_t> stamp = has_room ? stamp_to_keep(index) : std::nullopt;
  if (leave_unread) return {.stamp = stamp, .is_unread = true};
  Fetched fetched{pipeline_.read(item)};
  if (stamp && read_whole(fetched.sample.fields)) {
    if (plan_->steps.empty()) {
      cache_->add(index, *stamp, pack(fetched.sample));
    } else {
      fetched.stamp = stamp;
    }
  }
  fetched.bytes = bytes_in(fetched.sample.fields);
  return fetched;
}

bool SampleReader::read_whole(LazySample& sample) const {
  const int64_t most = std::min(kLongestCachedFile, std::max(plan_->memory, plan_->disk));
  for (auto& [name, lazy] : sample) {
    if (lazy.field.unread && lazy.field.unread->size > most) return false;
    lazy.bytes();
  }
  return true;
}

SampleRunner SampleReader::start(Fetched fetched, const WorkItem& item, Backend& backend) const {
  const std::optional<RemoteSplit>& split = pipeline_.split();
  const bool trainer_will_seek = pipeline_.is_remote_worker() && split->is_cropped_later &&
                                 has_lossy_clip(fetched.sample.fields);
  if (fetched.stamp && cache_->has_room()) {
    fetched.sample = store(item.index, *fetched.stamp,
                           plan_->apply(pipeline_, std::move(fetched.sample), item.index, backend));
  }
  SampleRunner sample = pipeline_.start(std::move(fetched.sample), item.index, item.key, backend);
  sample.expect_lossy_seek(trainer_will_seek);
  return sample;
}

PartialSample SampleReader::store(int64_t index, uint64_t stamp,
                                  const PartialSample& sample) const {
  const Array block = pack(sample);
  cache_->add(index, stamp, block);
  return unpack(block);  // So that a miss goes on exactly as a hit does.
}
// NOLINTEND(bugprone-unchecked-optional-access)

std::vector<std::string> SampleReader::problems() const {
  return cache_ ? cache_->problems() : std::vector<std::string>();
}

}  // namespace feedline
