#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "io/sequential_reader.h"
#include "sources/stream.h"

namespace feedline {

/// The base of streams whose samples are runs of bytes in a list of files, plain or compressed.
class RecordStream : public Stream {
 public:
  int64_t shards() const final { return std::ssize(files_); }
  std::string shard_name(int64_t shard) const final { return files_[shard].path; }
  void read_shard(const ShardVisit& visit,
                  const std::function<void(StreamRecord)>& take) const final;
  Sample read_again(int64_t shard, const ShardCursor& begin, int64_t end_offset) const final;

  std::vector<std::string> classes() const final { return classes_; }
  uint64_t fingerprint() const final { return fingerprint_; }
  std::optional<uint64_t> fine_fingerprint() const final { return first_sample_hash_; }
  std::string index_folder() const final;

 protected:
  /// Gets the offset and the bytes of one sample.
  using TakeBytes = std::function<void(int64_t offset, std::string_view bytes)>;
  /// Passes on each sample from `offset` on. Throws DataError at any damage.
  using Split = std::function<void(SequentialReader& file, int64_t offset, const TakeBytes& take)>;

  /// `recognizes` tells from a file's first bytes that it is not compressed.
  RecordStream(std::string_view owner, const std::vector<std::string>& patterns,
               bool (*recognizes)(std::string_view head), std::vector<std::string> classes);

  virtual void split(SequentialReader& file, int64_t offset, const TakeBytes& take) const = 0;
  /// Turns the bytes that `split` has found at `offset` into a sample.
  virtual Sample parse(const Array& bytes, int64_t offset) const = 0;

  struct Head {
    std::string path;
    std::vector<std::string> samples;
  };
  /// Returns the first samples of the first shard that has any, from which fields are inferred.
  /// Throws if it finds none.
  Head read_head(const Split& split);
  /// Returns a spec with the entries that all these streams have.
  Dict common_spec() const;

 private:
  void read_records(const ShardVisit& visit, const Split& split,
                    const std::function<void(const ShardCursor&, int64_t offset,
                                             std::string_view bytes)>& take) const;

  std::string_view owner_;
  std::vector<FoundFile> files_;
  bool (*recognizes_)(std::string_view);
  std::vector<std::string> classes_;
  uint64_t fingerprint_ = 0;
  /// Tells apart datasets whose shards have the same names. It is set if the first shard was read.
  std::optional<uint64_t> first_sample_hash_;
};

}  // namespace feedline
