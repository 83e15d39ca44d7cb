#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/hash.h"
#include "feedline/source.h"
#include "sources/records/shard.h"

namespace feedline {

/// The base of sources whose samples are runs of bytes in a list of files.
class ShardedSource : public Source {
 public:
  int64_t size() const override { return starts_.back(); }
  std::string name(int64_t index) const override;
  std::vector<std::string> classes() const override { return classes_; }
  uint64_t fingerprint() const override { return fingerprint_; }
  std::optional<uint64_t> stamp(int64_t index) const override;
  bool reads_storage() const override { return true; }
  std::vector<std::string> warnings() const override { return warnings_; }
  int64_t ignored() const override { return ignored_; }
  std::string index_folder() const override;

 protected:
  /// Opens the shards in parallel.
  ShardedSource(const std::vector<std::string>& patterns, const ShardFormat& format,
                std::vector<std::string> classes);

  /// Where a sample lies.
  struct Location {
    const Shard& shard;
    int64_t number;  ///< The sample's index within the shard.
    int64_t begin;
    int64_t end;

    /// Returns the sample's size. Throws DataError if it is too large to be read.
    int64_t checked_size() const;
    Array read() const;
  };
  Location locate(int64_t index) const;

  const std::vector<std::unique_ptr<Shard>>& shards() const { return shards_; }
  /// Returns the size of all samples together.
  int64_t bytes() const { return bytes_; }
  /// Returns a spec with the entries that all sharded sources have.
  Dict common_spec() const;
  void warn(const std::string& message);
  /// Makes the stamps depend on how a sample's bytes become its fields.
  void stamp_with(const Value& options) { options_stamp_ = hash(options.to_json()); }

  /// Returns how many threads should survey samples.
  int64_t survey_threads() const { return is_remote_ ? kRequestsInFlight : 1; }
  /// Returns the result of `survey`. If any shard is remote, the result is cached on disk under
  /// `name` until a shard changes.
  std::string cached_survey(std::string_view name,
                            const std::function<std::string()>& survey) const;

 private:
  void share_login_with_index_file(const std::string& pattern) const;

  std::string_view owner_;
  std::string_view noun_;
  std::unique_ptr<CopyLease> lease_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<int64_t> starts_{0};
  std::vector<std::string> classes_;
  std::vector<std::string> warnings_;
  int64_t bytes_ = 0;
  int64_t ignored_ = 0;
  uint64_t fingerprint_ = 0;
  uint64_t options_stamp_ = 0;
  bool is_remote_ = false;
};

}  // namespace feedline
