#include "store/unpacked_copies.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <chrono>
#include <fstream>
#include <set>
#include <sstream>

#include "core/hash.h"
#include "core/text.h"
#include "feedline/error.h"
#include "store/cache_folder.h"
#include "store/private_files.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kDefaultShardBudget = 64'000'000'000;
constexpr const char* kLeases = "/leases";

// Such a copy is mostly padding or repeats, and is quick to make again.
bool is_mostly_padding(int64_t copy_size, int64_t shard_size) {
  return copy_size > 32'000'000 && copy_size / 100 > shard_size;
}

// A lease is a file that lists folders, and it holds while the file is locked. The system releases
// the lock if the holder is killed.
std::set<std::string> leased_folders(const std::string& root) {
  std::set<std::string> names;
  for (const fs::path& path : entries_of(shards_folder(root) + kLeases)) {
    const Descriptor file(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NOFOLLOW));
    if (flock(file.get(), LOCK_EX | LOCK_NB) == 0) {
      if (!content_of(path).empty()) unlink(path.c_str());  // An empty one is about to be locked.
      continue;
    }
    std::ifstream lines(path);
    for (std::string name; lines >> name;) names.insert(name);
  }
  return names;
}

bool is_gone(const CopyStamp& stamp) {
  std::error_code error;
  return stamp.machine == CopyStamp::this_machine() && !is_url(stamp.shard_path) &&
         !fs::exists(stamp.shard_path, error) && !error;
}

void remove_copy(fs::path copy) {
  unlink(copy.c_str());
  unlink(copy.replace_extension(kStampEnding).c_str());
}

}  // namespace

std::string shards_folder(const std::string& root) { return root + "/shards-2"; }

std::string folder_of_shard(const std::string& root, const std::string& path) {
  std::error_code error;
  const std::string real_path = fs::canonical(path, error);
  return fmt::format("{}/{:016x}", shards_folder(root), hash(error ? path : real_path));
}

bool make_shard_folder(const std::string& root, const std::string& folder) {
  std::error_code ignored;
  fs::create_directories(root, ignored);
  return (mkdir(shards_folder(root).c_str(), 0700) == 0 || errno == EEXIST) &&
         (mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST);
}

std::string content_of(const std::string& path) {
  try {
    return std::string(as_text(read_file(path)));
  } catch (const DataError&) {
    return "";
  }
}

CopyStamp CopyStamp::read(const std::string& path) {
  std::istringstream in(content_of(path));
  CopyStamp stamp;
  std::string by;
  in >> stamp.copy >> stamp.shard_size >> by;
  std::getline(in.ignore(), stamp.machine);
  std::getline(in, stamp.shard_path, '\0');
  return stamp;
}

std::string CopyStamp::text() const {
  return fmt::format("{} {}\nby {}\n{}", copy, shard_size, machine, shard_path);
}

std::string CopyStamp::this_machine() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

void trim_copies(const std::string& root, int64_t budget) {
  struct Unused {
    fs::file_time_type used;
    int64_t size;
    fs::path path;
  };
  std::vector<Unused> unused;
  int64_t total = 0;
  // List the folders before the leases, since a source takes its lease before it makes a folder.
  const std::vector<fs::path> folders = entries_of(shards_folder(root));
  const std::set<std::string> leased = leased_folders(root);
  for (const fs::path& folder : folders) {
    for (const fs::path& file : entries_of(folder)) {
      std::error_code error;
      // Remove partial copies that killed processes have left. A recent one may belong to a source
      // that has just started.
      if (file.extension() == kPartialEnding && !leased.contains(folder.filename()) &&
          fs::last_write_time(file, error) <
              fs::file_time_type::clock::now() - std::chrono::minutes(10)) {
        unlink(file.c_str());
      }
      if (file.extension() != kCopyEnding) continue;
      const auto size = static_cast<int64_t>(fs::file_size(file, error));
      if (error) continue;
      if (!leased.contains(folder.filename())) {
        const fs::path stamp_path = fs::path(file).replace_extension(kStampEnding);
        const CopyStamp stamp = CopyStamp::read(stamp_path);
        if (is_gone(stamp) || is_mostly_padding(size, stamp.shard_size)) {
          remove_copy(file);
          continue;
        }
        unused.push_back({fs::last_write_time(stamp_path, error), size, file});
      }
      total += size;
    }
  }
  std::ranges::sort(unused, {}, &Unused::used);
  for (const Unused& copy : unused) {
    if (total <= budget) break;
    remove_copy(copy.path);
    total -= copy.size;
  }
}

CopyLease::CopyLease(std::string root, const std::vector<FoundFile>& shards)
    : root_(std::move(root)) {
  for (const FoundFile& shard : shards) shards_.push_back(shard.path);
}

CopyLease::~CopyLease() {
  if (!file_ || process_.forked()) return;
  unlink(path_.c_str());
  try {
    // The budget does not apply here, so that a dataset that is larger than it is not unpacked anew
    // in each run.
    trim_copies(root_, INT64_MAX);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next source trims
  }
}

void CopyLease::take() {
  std::call_once(once_, [&] {
    const std::string folder = shards_folder(root_) + kLeases;
    // If this fails, unpacking fails too, and reports why.
    if (root_.empty() || !make_shard_folder(root_, folder)) return;
    std::string names;
    for (const std::string& shard : std::exchange(shards_, {})) {
      names += fs::path(folder_of_shard(root_, shard)).filename().string() + '\n';
    }
    path_ = folder + "/XXXXXX";
    file_ = Descriptor(mkostemp(path_.data(), O_CLOEXEC));
    if (!file_) return;
    flock(file_.get(), LOCK_SH);
    std::ofstream(path_) << names;
  });
}

void CopyLease::trim() const {
  constexpr const char* kVariable = "FEEDLINE_SHARD_BUDGET";
  if (!file_) return;
  const std::string_view given = environment_variable(kVariable);
  const int64_t budget = given.empty() ? kDefaultShardBudget : parse_byte_size(given, kVariable);
  trim_copies(root_, has_grown_ ? budget : INT64_MAX);
}

}  // namespace feedline
