#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/threads/clock.h"
#include "core/threads/thread_group.h"
#include "store/index_cache.h"

namespace feedline {

/// What has become of one index file.
struct IndexFileStatus {
  enum class State : uint8_t { kUnknown, kMissing, kUnusable, kInPlace, kCopying, kCopied };

  std::string path;
  State state = State::kUnknown;
  /// Why it is unusable.
  std::string reason = {};
};

/// Copies index files from slow storage into the cache folder, in large reads on threads of its
/// own. A lookup that waited for such storage would take longer than making the entry.
///
/// Each entry is of use as soon as it has arrived. The processes of a machine divide the blocks
/// among them, and a later loader goes on where they stopped. Any thread may use this class.
class IndexCopier {
 public:
  /// `samples` is the size of the dataset that the files are for. `longest_wait` is in seconds.
  IndexCopier(std::shared_ptr<IndexCache> cache, const std::vector<std::string>& paths,
              int64_t samples, double longest_wait);
  IndexCopier(const IndexCopier&) = delete;
  IndexCopier& operator=(const IndexCopier&) = delete;
  ~IndexCopier() { stop(); }

  /// Returns whether `start_and_wait` has anything left to do.
  bool is_awaited() const;
  /// Starts the copying. Then it waits for a short time, until the files are copied or prove to be
  /// missing or large.
  void start_and_wait();
  /// Ends the copying for good.
  void stop();
  std::vector<IndexFileStatus> statuses() const;

 private:
  struct Shared;

  const std::shared_ptr<Shared> shared_;
  const Clock::duration longest_wait_;
  ThreadGroup threads_;
};

}  // namespace feedline
