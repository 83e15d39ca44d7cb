#include "store/index_store.h"

#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "core/fail.h"
#include "core/threads/process.h"
#include "store/cache_folder.h"
#include "store/index_cache.h"
#include "store/index_copier.h"
#include "store/index_file_writer.h"

// The same hash with the processor's widest vectors. Only some builds of the library have it.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" [[gnu::weak]] XXH128_hash_t XXH3_128bits_dispatch(const void* bytes, size_t count);

namespace feedline {
namespace {

constexpr int64_t kDefaultBudget = 64'000'000'000;
// A lookup tries each file that is read in place, so any more are copied.
constexpr size_t kMostFilesInPlace = 8;

bool is_on_network(const std::string& path) {
  constexpr std::array<uint32_t, 11> kFileSystems{
      0x6969,      // NFS
      0x517B,      // SMB
      0xFF534D42,  // CIFS
      0xFE534D42,  // SMB2
      0x65735546,  // FUSE, through which buckets are mounted
      0x00C36400,  // Ceph
      0x01021997,  // 9P
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0xAAD7AAEA,  // PanFS
  };
  struct statfs disk{};
  return statfs(path.c_str(), &disk) == 0 &&
         std::ranges::count(kFileSystems, static_cast<uint32_t>(disk.f_type)) > 0;
}

// In a folder such as /tmp, a user who cannot change the dataset can still put a file beside it.
bool is_from_stranger(const std::string& path) {
  struct stat file{};
  struct stat folder{};
  return lstat(path.c_str(), &file) == 0 &&
         stat(path.substr(0, path.rfind('/') + 1).c_str(), &folder) == 0 &&
         (folder.st_mode & S_ISVTX) != 0 && file.st_uid != geteuid() &&
         file.st_uid != folder.st_uid;
}

std::string describe_status(const IndexFileStatus& status) {
  switch (status.state) {
    using enum IndexFileStatus::State;
    case kUnknown:
      return "is looked for at the first miss";
    case kMissing:
      return "does not exist";
    case kInPlace:
      return "is read in place";
    case kCopying:
      return "is being copied to the cache folder";
    case kCopied:
      return "has been copied to the cache folder";
    case kUnusable:
      break;
  }
  return "is not used: " + status.reason;
}

}  // namespace

struct IndexStore::Opened {
  explicit Opened(const Location& location) {
    if (location.budget == 0) return;
    if (!location.folder.empty()) cache = IndexCache::open(location.folder, location.budget);
    std::vector<std::string> paths;
    if (!location.named_file.empty()) paths.push_back(location.named_file);
    for (const std::string& folder : location.dataset_folders) {
      std::string path = folder + std::string(kIndexFileName);
      if (path != location.named_file) paths.push_back(std::move(path));
    }
    std::vector<std::string> to_copy;
    for (const std::string& path : paths) {
      using enum IndexFileStatus::State;
      const bool is_local = !is_url(path);
      if (is_local && !is_file(path)) {
        settled.push_back({path, kMissing});
      } else if (is_local && path != location.named_file && is_from_stranger(path)) {
        settled.push_back({path, kUnusable, "another user has put it there"});
      } else if (is_local && !is_on_network(path) && files.size() < kMostFilesInPlace) {
        open_in_place(path);
      } else if (cache) {
        to_copy.push_back(path);
      } else {
        settled.push_back({path, kUnusable, "there is no cache folder to copy it to"});
      }
    }
    if (!to_copy.empty()) copier.emplace(cache, to_copy, location.samples, location.longest_wait);
  }

  void open_in_place(const std::string& path) {
    try {
      files.emplace_back(InputFile(path));
      settled.push_back({path, IndexFileStatus::State::kInPlace});
    } catch (const Error& error) {
      settled.push_back({path, IndexFileStatus::State::kUnusable, error.what()});
    }
  }

  // A machine whose cache has every entry never misses, and so asks no server.
  bool find(const Key& key, std::span<uint8_t> index) {
    if (std::ranges::any_of(files, [&](const IndexFile& file) { return file.find(key, index); })) {
      return true;
    }
    if (copier && copier->is_awaited()) {
      if (cache->find(key, index)) return true;
      copier->start_and_wait();
    }
    return cache && cache->find(key, index);
  }

  // Returns those that are worth telling of. A dataset need not have an index file.
  std::vector<IndexFileStatus> statuses(const std::string& named_file) const {
    std::vector<IndexFileStatus> all = settled;
    if (copier) std::ranges::move(copier->statuses(), std::back_inserter(all));
    std::erase_if(all, [&](const IndexFileStatus& status) {
      using enum IndexFileStatus::State;
      return (status.state == kUnknown || status.state == kMissing) && status.path != named_file;
    });
    return all;
  }

  ForkDetector process;
  std::shared_ptr<IndexCache> cache;
  std::vector<IndexFile> files;
  /// The statuses of the files that the copier does not have.
  std::vector<IndexFileStatus> settled;
  std::optional<IndexCopier> copier;
};

IndexStore::Location IndexStore::Location::from_environment() {
  constexpr const char* kBudget = "FEEDLINE_INDEX_BUDGET";
  constexpr const char* kFile = "FEEDLINE_INDEX_FILE";
  const std::string_view budget = environment_variable(kBudget);
  Location location{cache_folder(),
                    budget.empty() ? kDefaultBudget : parse_byte_size(budget, kBudget)};
  location.name_file(kFile, std::string(environment_variable(kFile)));
  return location;
}

void IndexStore::Location::name_file(std::string_view owner, const std::string& path) {
  if (path.empty()) return;
  std::error_code ignored;
  const bool is_folder = path.ends_with('/') || std::filesystem::is_directory(path, ignored);
  named_file = absolute_path(
      owner, is_folder ? std::string(std::filesystem::path(path) / kIndexFileName) : path);
}

IndexStore::IndexStore(Location location) : location_(std::move(location)) {}

// A forked child leaks what it has inherited, since the copier's threads do not exist there.
IndexStore::~IndexStore() {
  if (const Opened* opened = opened_; opened != nullptr && !opened->process.forked()) delete opened;
}

IndexStore::Key IndexStore::key_of(std::span<const uint8_t> file) {
  const auto hasher = XXH3_128bits_dispatch != nullptr ? XXH3_128bits_dispatch : XXH3_128bits;
  const XXH128_hash_t hash = hasher(file.data(), file.size());
  return {hash.low64, hash.high64};
}

IndexStore::Opened& IndexStore::opened() {
  std::call_once(open_once_, [this] { opened_ = new Opened(location_); });
  return *opened_;
}

bool IndexStore::find(const Key& key, std::span<uint8_t> index) {
  const bool found = opened().find(key, index);
  ++(found ? hits_ : misses_);
  if (found && writer_) writer_->add(key, index);
  return found;
}

void IndexStore::add(const Key& key, std::span<const uint8_t> index) {
  if (location_.budget == 0) return;
  if (writer_) writer_->add(key, index);
  const std::shared_ptr<IndexCache>& cache = opened().cache;
  const std::optional<IndexCache::Problem> problem =
      cache ? cache->add(key, index)
            : IndexCache::Problem{"there is no cache folder; set FEEDLINE_CACHE_DIR"};
  if (problem) {
    error_number_ = problem->error_number;
    problem_at_ = cache ? cache->reopenings() : 0;
    problem_ = problem->text;
  } else {
    ++added_;
  }
}

void IndexStore::stop_copying() {
  if (Opened* opened = opened_; opened != nullptr && opened->copier) opened->copier->stop();
}

std::string IndexStore::cache_problem() const {
  const char* problem = problem_;
  if (problem == nullptr) return "";
  const std::shared_ptr<IndexCache>& cache = opened_.load()->cache;
  if (cache && cache->reopenings() != problem_at_) return "";
  const int number = error_number_;
  if (number == 0) return problem;
  return fmt::format("{}: {}; set FEEDLINE_CACHE_DIR to another folder than {}", problem,
                     std::generic_category().message(number), location_.folder);
}

std::string IndexStore::problem() const {
  if (std::string problem = cache_problem(); !problem.empty()) return problem;
  const Opened* opened = opened_;
  if (opened == nullptr || opened->process.forked()) return "";
  for (const IndexFileStatus& status : opened->statuses(location_.named_file)) {
    using enum IndexFileStatus::State;
    if (status.state != kMissing && status.state != kUnusable) continue;
    // Many servers refuse a request for a file that they lack.
    if (status.path != location_.named_file && is_url(status.path)) continue;
    return fmt::format("the index file {} {}", status.path, describe_status(status));
  }
  return "";
}

std::string IndexStore::describe() const {
  if (location_.budget == 0) return "turned off, so every file is read to its end";
  const std::string reason = cache_problem();
  std::string text = fmt::format("in \"{}\"{}{}", location_.folder,
                                 reason.empty() ? "" : "; new files stay slower, since ", reason);
  const Opened* opened = opened_;
  if (opened == nullptr || opened->process.forked()) return text;
  for (const IndexFileStatus& status : opened->statuses(location_.named_file)) {
    text += fmt::format("\n  the index file {} {}", status.path, describe_status(status));
  }
  return text;
}

}  // namespace feedline
