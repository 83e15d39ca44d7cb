#include "sources/records/sharded_source.h"

#include "core/args.h"
#include "core/fail.h"
#include "core/parallel.h"
#include "sources/cache_folder.h"
#include "sources/fields.h"
#include "sources/records/path_patterns.h"
#include "sources/text.h"

namespace feedline {

ShardedSource::ShardedSource(const std::vector<std::string>& patterns, const ShardFormat& format,
                             std::vector<std::string> classes)
    : owner_(format.owner), noun_(format.noun), classes_(std::move(classes)) {
  check_classes(owner_, classes_);
  const std::vector<std::string> paths = expand_paths(owner_, patterns);
  const std::string cache_root = cache_folder();
  shards_.resize(paths.size());
  parallel_for(std::ssize(paths), [&](int64_t number) {
    try {
      shards_[number] = std::make_unique<Shard>(paths[number], format, cache_root);
    } catch (const DataError& error) {
      throw DataError(-1, paths[number], error.reason());
    }
  });

  std::vector<std::string> empty;
  int64_t links = 0;
  for (const auto& shard : shards_) {
    const ShardTable& table = shard->table();
    starts_.push_back(starts_.back() + table.samples());
    if (table.samples() == 0) empty.push_back(shard->path());
    bytes_ += table.offset(table.samples());
    ignored_ += table.ignored;
    links += table.links;
    fingerprint_ = shard->fingerprint(fingerprint_);
  }
  if (links > 0) warn(fmt::format("links are ignored: {}; pack the files themselves", links));
  if (starts_.back() == 0) {
    fail<ConfigError>("{}: found no {}s in {}", owner_, noun_, first_few(empty));
  }
  if (!empty.empty()) warn(fmt::format("these files have no {}s: {}", noun_, first_few(empty)));
}

ShardedSource::Place ShardedSource::locate(int64_t index) const {
  const auto part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
  const Shard& shard = *shards_[part];
  const int64_t number = index - starts_[part];
  return {shard, number, shard.table().offset(number), shard.table().offset(number + 1)};
}

Array ShardedSource::Place::read() const {
  if (end - begin > kMaxFileBytes) {
    fail<DataError>("it has {} bytes, over the limit of {}", end - begin, kMaxFileBytes);
  }
  Descriptor own;
  const int descriptor = shard.descriptor(own);
  Array bytes(DType::kUint8, {end - begin});
  read_at(descriptor, begin, bytes.data(), end - begin);
  return bytes;
}

std::string ShardedSource::name(int64_t index) const {
  const Place place = locate(index);
  const Shard& shard = place.shard;
  return fmt::format("{}, {} {} at offset {}{}", shard.path(), noun_, place.number, place.begin,
                     shard.is_compressed() ? " of its copy " + shard.copy_path() : "");
}

Dict ShardedSource::common_spec() const {
  List paths;
  for (const auto& shard : shards_) paths.emplace_back(shard->path());
  Dict spec{{"type", std::string(owner_)}, {"paths", std::move(paths)}};
  if (!classes_.empty()) spec.emplace_back("classes", to_list(classes_));
  return spec;
}

void ShardedSource::warn(const std::string& message) {
  warnings_.push_back(fmt::format("{}: {}", owner_, message));
}

}  // namespace feedline
