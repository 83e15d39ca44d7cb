#include "store/index_copier.h"

#include <cerrno>
#include <condition_variable>
#include <optional>
#include <system_error>
#include <thread>

#include "core/fail.h"
#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "store/index_file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;

// A file of this size arrives so soon that the first samples do well to wait for it.
constexpr int64_t kSmallIndexFile = 16'000'000;
constexpr int kCopyingThreads = 4;
// An entry has about 1/32 of its image's size, so more entries would outweigh the dataset.
constexpr int64_t kMostEntriesPerSample = 32;

void copy_block(const IndexFile& file, int64_t block, IndexCache& cache) {
  std::vector<uint8_t> present;
  file.read_block(block, [&](const IndexKey& key, std::span<const uint8_t> entry) {
    check_interrupt();
    present.resize(entry.size());
    if (cache.find(key, present)) return;
    if (const auto problem = cache.add(key, entry)) throw Error(problem->text);
  });
}

// The progress file has a byte for each block, which is locked while the block is being copied and
// set afterwards. On a disk without locks, a block may be copied twice.
void copy_blocks(const IndexFile& file, IndexCache& cache) {
  const Descriptor progress = cache.open_side_file(fmt::format("copied-{:016x}", file.stamp()));
  if (!progress) throw Error("the cache folder cannot be written");
  const auto try_to_finish = [&](int64_t block) {
    check_interrupt();
    if (!try_lock(progress, block, Access::kExclusive) && (errno == EAGAIN || errno == EACCES)) {
      return false;
    }
    // Closing the file would not release the lock if a child was forked meanwhile.
    const std::shared_ptr<void> release(nullptr, [&](void* /*none*/) { unlock(progress, block); });
    if (char mark = 0; pread(progress.get(), &mark, 1, block) == 1 && mark == '+') return true;
    copy_block(file, block, cache);
    if (block < largest_file_allowed()) write_at(progress, block, "+");
    return true;
  };
  std::vector<int64_t> with_others;
  for (int64_t block = 0; block < file.blocks(); ++block) {
    if (!try_to_finish(block)) with_others.push_back(block);
  }
  for (const int64_t block : with_others) {
    while (!try_to_finish(block)) std::this_thread::sleep_for(10ms);
  }
}

}  // namespace

struct IndexCopier::Shared {
  using State = IndexFileStatus::State;

  std::shared_ptr<IndexCache> cache;
  int64_t samples = 0;

  std::mutex mutex;
  std::condition_variable changed;
  std::vector<IndexFileStatus> statuses;
  std::atomic<bool> is_awaited = true;
  /// Set when the copying starts.
  std::optional<Clock::time_point> awaited_until;

  void end_waiting() {
    const std::scoped_lock lock(mutex);
    is_awaited = false;
    changed.notify_all();
  }

  void report(IndexFileStatus& status, State state, std::string reason = "") {
    const std::scoped_lock lock(mutex);
    status.state = state;
    status.reason = std::move(reason);
  }

  void copy(IndexFileStatus& status) {
    // Most datasets have no index file, so a failed request is not worth another.
    std::optional<InputFile> found = open_if_present(status.path, Retries::kNone);
    if (!found) return report(status, State::kMissing);
    const IndexFile file(std::move(*found));
    if (file.bytes() > kSmallIndexFile) {
      if (file.entries() / kMostEntriesPerSample > samples) {
        throw Error("it is for a far larger dataset");
      }
      end_waiting();
    }
    report(status, State::kCopying);
    const int64_t threads = std::min<int64_t>(kCopyingThreads, file.blocks());
    parallel_for(threads, threads, [&](int64_t /*thread*/) { copy_blocks(file, *cache); });
    report(status, State::kCopied);
  }

  void run() {
    try {
      for (IndexFileStatus& status : statuses) {
        check_interrupt();
        try {
          copy(status);
        } catch (const std::exception& error) {
          check_interrupt();  // That the loader was closed is no fault of the file's.
          report(status, State::kUnusable, error.what());
        }
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the copier was stopped
    }
    end_waiting();
  }
};

IndexCopier::IndexCopier(std::shared_ptr<IndexCache> cache, const std::vector<std::string>& paths,
                         int64_t samples, double longest_wait)
    : shared_(std::make_shared<Shared>()),
      longest_wait_(std::chrono::duration_cast<Clock::duration>(
          std::chrono::duration<double>(longest_wait))) {
  shared_->cache = std::move(cache);
  shared_->samples = samples;
  for (const std::string& path : paths) shared_->statuses.push_back({path});
}

bool IndexCopier::is_awaited() const { return shared_->is_awaited; }

void IndexCopier::start_and_wait() {
  std::unique_lock lock(shared_->mutex);
  if (!is_awaited()) return;
  if (!shared_->awaited_until) {
    shared_->awaited_until = Clock::now() + longest_wait_;
    try {
      threads_.start("feedline index", [shared = shared_] { shared->run(); });
    } catch (const std::system_error&) {
      shared_->is_awaited = false;
    }
  }
  shared_->changed.wait_until(lock, *shared_->awaited_until, [&] { return !is_awaited(); });
  shared_->is_awaited = false;
}

void IndexCopier::stop() {
  shared_->end_waiting();
  threads_.finish(200ms);
}

std::vector<IndexFileStatus> IndexCopier::statuses() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->statuses;
}

}  // namespace feedline
