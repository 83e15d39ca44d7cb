#include "sources/mix.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.h"
#include "core/geometry.h"
#include "core/permutation.h"
#include "sources/concat.h"
#include "sources/fields.h"
#include "sources/registry.h"
#include "sources/stream.h"

namespace feedline {
namespace {

Value spec_of(const MixedSources& mixed) {
  return Dict{{"type", "Mix"},
              {"sources", Concat::specs_of(mixed.sources)},
              {"weights", to_list(mixed.weights)}};
}

/// Its samples are numbered as in a Concat. The loader's order applies the weights.
class NumberedMix final : public Concat {
 public:
  NumberedMix(MixedSources mixed, MergedFields fields)
      : Concat(mixed.sources, std::move(fields)), mixed_(std::move(mixed)) {}

  const MixedSources& mixed() const { return mixed_; }
  Value spec() const override { return spec_of(mixed_); }

 private:
  MixedSources mixed_;
};

/// Presents a numbered source as a stream. A shard is a run of positions in the pass's order, and
/// an offset is a sample's number in the source.
class NumberedStream final : public Stream {
 public:
  explicit NumberedStream(SourcePtr source) : source_(std::move(source)), size_(source_->size()) {}

  int64_t shards() const override { return divide_up(size_, kShardSize); }
  std::string shard_name(int64_t shard) const override { return name(shard * kShardSize); }
  std::string name(int64_t index) const override { return source_->name(index); }
  int64_t index_of(int64_t /*shard*/, const ShardCursor& begin) const override {
    return std::clamp<int64_t>(begin.offset, 0, size_ - 1);
  }

  void read_shard(const ShardVisit& visit,
                  const std::function<void(StreamRecord)>& take) const override {
    const Permutation shuffled(size_, Random(visit.seed.value_or(0), hash("rows"), 0, 0));
    const int64_t first = visit.shard * kShardSize;
    for (int64_t number = visit.from.number; number < std::min(kShardSize, size_ - first);
         ++number) {
      const int64_t index = visit.seed ? shuffled[first + number] : first + number;
      take({.begin = {number, index},
            .load = [this, index] { return source_->read_lazily(index); }});
    }
  }

  Sample read_again(int64_t shard, const ShardCursor& begin, int64_t /*end*/) const override {
    return source_->read_lazily(index_of(shard, begin));
  }

 private:
  static constexpr int64_t kShardSize = 4096;

  SourcePtr source_;
  int64_t size_;
};

/// Has the shards of all its sources, one source after another.
class StreamMix final : public Stream {
 public:
  StreamMix(MixedSources mixed, MergedFields fields)
      : mixed_(std::move(mixed)), fields_(std::move(fields)) {
    for (size_t i = 0; i < mixed_.sources.size(); ++i) {
      const SourcePtr& source = mixed_.sources[i];
      if (!source->is_pure()) {
        throw ConfigError(
            "Mix: beside a stream, a Python dataset must be pure; declare that with "
            "PythonDataset(dataset, pure=True), or open the other sources without streaming=True");
      }
      const auto stream = std::dynamic_pointer_cast<const Stream>(source);
      streams_.push_back(stream ? stream : std::make_shared<NumberedStream>(source));
      parts_.push_back({shards_, streams_.back()->shards(), mixed_.weights[i]});
      shards_ += parts_.back().shards;
    }
  }

  const MixedSources& mixed() const { return mixed_; }
  int64_t shards() const override { return shards_; }
  std::vector<StreamPart> parts() const override { return parts_; }

  std::string shard_name(int64_t shard) const override {
    const auto [stream, first] = locate(shard);
    return stream->shard_name(shard - first);
  }

  std::string name(int64_t index) const override {
    const auto [stream, first] = locate(index >> kNumberBits);
    return stream->name(index - (first << kNumberBits));
  }

  int64_t index_of(int64_t shard, const ShardCursor& begin) const override {
    const auto [stream, first] = locate(shard);
    return (first << kNumberBits) + stream->index_of(shard - first, begin);
  }

  void read_shard(const ShardVisit& visit,
                  const std::function<void(StreamRecord)>& take) const override {
    const auto [stream, first] = locate(visit.shard);
    stream->read_shard({visit.shard - first, visit.from, visit.seed}, [&](StreamRecord record) {
      record.load = [this, load = std::move(record.load)] { return fields_.conform(load()); };
      take(std::move(record));
    });
  }

  Sample read_again(int64_t shard, const ShardCursor& begin, int64_t end_offset) const override {
    const auto [stream, first] = locate(shard);
    return fields_.conform(stream->read_again(shard - first, begin, end_offset));
  }

  std::vector<std::string> classes() const override { return fields_.classes(); }
  std::optional<Sample> outline() const override { return fields_.outline(); }
  uint64_t fingerprint() const override { return Concat::fingerprint_of(mixed_.sources); }
  std::optional<uint64_t> fine_fingerprint() const override {
    return Concat::fine_fingerprint_of(mixed_.sources);
  }
  std::vector<std::string> warnings() const override { return Concat::warnings_of(mixed_.sources); }
  Value spec() const override { return spec_of(mixed_); }
  bool reads_storage() const override {
    return std::ranges::all_of(
        mixed_.sources, [](const SourcePtr& source) { return Concat::is_thread_safe(*source); });
  }

 private:
  // Returns the stream that has `shard`, and the number that its first shard has here.
  std::pair<const Stream*, int64_t> locate(int64_t shard) const {
    const auto part = std::ranges::upper_bound(parts_, shard, {}, &StreamPart::first_shard) - 1;
    return {streams_[part - parts_.begin()].get(), part->first_shard};
  }

  MixedSources mixed_;
  MergedFields fields_;
  std::vector<std::shared_ptr<const Stream>> streams_;
  std::vector<StreamPart> parts_;
  int64_t shards_ = 0;
};

MixedSources flatten(const std::vector<SourcePtr>& sources, const std::vector<double>& weights) {
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (weights.size() != sources.size() || !std::isfinite(sum) || sum <= 0 ||
      std::ranges::min(weights) < 0) {
    fail<ConfigError>(
        "Mix: weights must have a number from 0 on for each of the {} sources, and not only zeros, "
        "got {}",
        sources.size(), brief(to_list(weights)));
  }
  // Weights that come from a spec stay as they are, so that it gives the same order.
  const double scale = std::abs(sum - 1) < 1e-12 ? 1 : sum;
  MixedSources flat;
  for (size_t i = 0; i < sources.size(); ++i) {
    if (weights[i] == 0) continue;
    if (as_stream(*sources[i]) == nullptr && sources[i]->size() == 0) {
      fail<ConfigError>("Mix: sources[{}] is empty; leave it out, or give it the weight 0", i);
    }
    const MixedSources alone{{sources[i]}, {1}};
    const MixedSources* nested = mixed_sources(*sources[i]);
    const MixedSources& inner = nested != nullptr ? *nested : alone;
    flat.sources.insert(flat.sources.end(), inner.sources.begin(), inner.sources.end());
    for (const double weight : inner.weights) flat.weights.push_back(weights[i] / scale * weight);
  }
  return flat;
}

SourcePtr mix_from_spec(const Args& spec) {
  spec.allow({"type", "sources", "weights"});
  return mix(Concat::open_all(spec.list("sources")), spec.numbers("weights"));
}

const SourceRegistration kMixRegistration("Mix", mix_from_spec);

}  // namespace

const MixedSources* mixed_sources(const Source& source) {
  if (const auto* numbered = dynamic_cast<const NumberedMix*>(&source)) return &numbered->mixed();
  const auto* stream = dynamic_cast<const StreamMix*>(&source);
  return stream != nullptr ? &stream->mixed() : nullptr;
}

SourcePtr without_weights(const SourcePtr& source) {
  const auto* numbered = dynamic_cast<const NumberedMix*>(source.get());
  if (numbered == nullptr) return source;
  const std::vector<SourcePtr>& sources = numbered->mixed().sources;
  return std::make_shared<Concat>(sources, MergedFields("Mix", sources, kKeyField));
}

void require_numbered(std::string_view owner, const Source& source) {
  if (as_stream(source) != nullptr) {
    fail<ConfigError>(
        "{}: it needs numbered samples, which a stream lacks; open the source without "
        "streaming=True",
        owner);
  }
  if (mixed_sources(source) != nullptr) {
    fail<ConfigError>(
        "{}: it would lose the weights of a Mix; give it the sources themselves, and the Mix "
        "directly to a Loader",
        owner);
  }
}

SourcePtr mix(const std::vector<SourcePtr>& sources, const std::vector<double>& weights) {
  if (sources.empty() || std::ranges::count(sources, nullptr) > 0) {
    throw ConfigError("Mix: give at least one source, and none that is null");
  }
  MixedSources mixed = flatten(sources, weights);
  MergedFields fields("Mix", mixed.sources, kKeyField);
  const auto is_stream = [](const SourcePtr& source) { return as_stream(*source) != nullptr; };
  if (std::ranges::any_of(mixed.sources, is_stream)) {
    return std::make_shared<StreamMix>(std::move(mixed), std::move(fields));
  }
  return std::make_shared<NumberedMix>(std::move(mixed), std::move(fields));
}

}  // namespace feedline
