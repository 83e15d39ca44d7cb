#pragma once

#include <memory>
#include <string>
#include <vector>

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
  std::vector<std::string> warnings() const override { return warnings_; }
  int64_t ignored() const override { return ignored_; }

 protected:
  /// Opens the shards in parallel.
  ShardedSource(const std::vector<std::string>& patterns, const ShardFormat& format,
                std::vector<std::string> classes);

  /// Where a sample lies.
  struct Place {
    const Shard& shard;
    int64_t number;  ///< Within the shard.
    int64_t begin;
    int64_t end;

    Array read() const;
  };
  Place locate(int64_t index) const;

  /// The size of all samples together.
  int64_t bytes() const { return bytes_; }
  /// The spec, with the entries that all such sources have.
  Dict common_spec() const;
  void warn(const std::string& message);

 private:
  std::string_view owner_;
  std::string_view noun_;
  std::vector<std::unique_ptr<Shard>> shards_;
  std::vector<int64_t> starts_{0};
  std::vector<std::string> classes_;
  std::vector<std::string> warnings_;
  int64_t bytes_ = 0;
  int64_t ignored_ = 0;
  uint64_t fingerprint_ = 0;
};

}  // namespace feedline
