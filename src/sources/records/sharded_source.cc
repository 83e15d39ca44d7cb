#include "sources/records/sharded_source.h"

#include "core/args.h"
#include "core/fail.h"
#include "core/text.h"
#include "core/threads/parallel.h"
#include "io/path_patterns.h"
#include "io/remote/address.h"
#include "sources/fields.h"
#include "store/cache_folder.h"
#include "store/index_file.h"

namespace feedline {

ShardedSource::ShardedSource(const std::vector<std::string>& patterns, const ShardFormat& format,
                             std::vector<std::string> classes)
    : owner_(format.owner), noun_(format.noun), classes_(std::move(classes)) {
  check_classes(owner_, classes_);
  const std::vector<FoundFile> files = find_files(owner_, patterns);
  lease_ = std::make_unique<CopyLease>(cache_folder(), files);
  shards_.resize(files.size());
  const auto open = [&](int64_t number) {
    try {
      shards_[number] = std::make_unique<Shard>(files[number], format, *lease_);
    } catch (const DataError& error) {
      const bool is_cut = error.reason().find("cut off") != std::string::npos;
      const char* hint = R"(; streaming=True with on_error="replace" reads what it has)";
      throw DataError(-1, files[number].path, error.reason() + (is_cut ? hint : ""));
    }
  };
  if (std::ranges::any_of(files, is_url, &FoundFile::path)) {
    parallel_for(std::ssize(files), kRequestsInFlight, open);
  } else {
    parallel_for(std::ssize(files), open);
  }
  lease_->trim();
  share_login_with_index_file(patterns.front());

  std::vector<std::string> empty;
  for (const auto& shard : shards_) {
    const ShardTable& table = shard->table();
    starts_.push_back(starts_.back() + table.samples());
    if (table.samples() == 0) empty.push_back(shard->path());
    bytes_ += table.offset(table.samples());
    ignored_ += table.ignored;
    is_remote_ = is_remote_ || shard->is_remote();
    fingerprint_ = shard->fingerprint(fingerprint_);
  }
  if (starts_.back() == 0) {
    fail<ConfigError>("{}: found no {}s in {}", owner_, noun_, first_few(empty));
  }
  if (!empty.empty()) warn(fmt::format("these files have no {}s: {}", noun_, first_few(empty)));
}

ShardedSource::Location ShardedSource::locate(int64_t index) const {
  const auto part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
  const Shard& shard = *shards_[part];
  const int64_t number = index - starts_[part];
  return {shard, number, shard.table().offset(number), shard.table().offset(number + 1)};
}

int64_t ShardedSource::Location::checked_size() const {
  if (end - begin > kMaxFileBytes) {
    fail<DataError>("it has {} bytes, over the limit of {}", end - begin, kMaxFileBytes);
  }
  return end - begin;
}

Array ShardedSource::Location::read() const {
  checked_size();
  return shard.read_sample(number);
}

std::optional<uint64_t> ShardedSource::stamp(int64_t index) const {
  const Location location = locate(index);
  const std::optional<uint64_t> shard = location.shard.stamp();
  if (!shard) return std::nullopt;
  return mix_bits(mix_bits(*shard + location.begin) + options_stamp_);
}

std::string ShardedSource::cached_survey(std::string_view name,
                                         const std::function<std::string()>& survey) const {
  if (!is_remote_) return survey();
  uint64_t key = fingerprint_;
  for (const auto& shard : shards_) key = mix_bits(key + shard->stamp().value_or(0));
  const std::string full_name = fmt::format("{}-{:016x}", name, key);
  const ShardCache& cache = shards_.front()->cache();
  if (std::optional<std::string> known = cache.load_result(full_name)) return std::move(*known);
  std::string result = survey();
  cache.save_result(full_name, result);
  return result;
}

std::string ShardedSource::name(int64_t index) const {
  const Location location = locate(index);
  const Shard& shard = location.shard;
  return fmt::format("{}, {} {} at offset {}{}", shard.path(), noun_, location.number,
                     location.begin,
                     shard.is_compressed() ? " of its copy " + shard.copy_path() : "");
}

std::string ShardedSource::index_folder() const {
  const std::string& first = shards_.front()->path();
  return first.substr(0, first.rfind('/') + 1);
}

// A login in the URL of a single shard applies to no other file.
void ShardedSource::share_login_with_index_file(const std::string& pattern) const {
  if (!is_url(pattern)) return;
  const remote::Address address = remote::Address::parse(pattern);
  if (address.login.empty() || !address.query.empty()) return;
  std::string url = ShardedSource::index_folder().append(kIndexFileName);
  try {
    absolute_path(owner_, url.insert(url.find("://") + 3, address.login + '@'));
  } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): another shard's login serves
  }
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
