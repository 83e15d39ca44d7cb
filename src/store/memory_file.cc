#include "store/memory_file.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>
#include <vector>

#include "core/fail.h"
#include "core/hash.h"
#include "io/file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

using std::chrono::milliseconds;

// Identifies this boot and PID namespace. The cache folder may be on a network disk, or visible in
// several containers.
uint64_t pid_namespace_id() {
  std::string boot;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
  std::error_code ignored;
  return hash(boot + std::filesystem::read_symlink("/proc/self/ns/pid", ignored).string());
}

bool leads_to(const std::string& link, const std::string& name) {
  std::error_code ignored;
  return std::filesystem::read_symlink(link, ignored) == fmt::format("/memfd:{} (deleted)", name);
}

std::string link_to(const Descriptor& file) {
  return fmt::format("/proc/{}/fd/{}", getpid(), file.get());
}

/// The list of /proc links to one memory file. It is locked for as long as this object exists.
class HolderList {
 public:
  HolderList(const std::string& path, milliseconds timeout) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    while (true) {
      file_ = open_private(path);
      if (try_lock(file_, 0, Access::kExclusive)) {
        struct stat status{};
        // The last holder may have removed the list meanwhile.
        if (fstat(file_.get(), &status) == 0 && status.st_nlink > 0) return;
      } else if (errno != EAGAIN && errno != EACCES) {
        fail<Error>("{} cannot be locked: {}; set FEEDLINE_CACHE_DIR", path, system_message());
      }
      if (std::chrono::steady_clock::now() > deadline) {
        fail<Error>("a stopped process holds {}", path);
      }
      std::this_thread::sleep_for(milliseconds(1));
    }
  }
  HolderList(const HolderList&) = delete;
  HolderList& operator=(const HolderList&) = delete;
  ~HolderList() { unlock(file_, 0); }  // A child that was forked meanwhile would keep the lock.

  std::vector<std::string> links_to(const std::string& name) const {
    constexpr int64_t kLongestList = 1 << 20;
    std::string text(std::min(size_of(file_), kLongestList), '\n');
    read_at(file_.get(), 0, text.data(), std::ssize(text));
    std::istringstream lines(text);
    std::vector<std::string> links;
    for (std::string link; lines >> link;) {
      if (leads_to(link, name)) links.push_back(link);
    }
    return links;
  }

  void write(const std::vector<std::string>& links) const {
    const std::string text = fmt::format("{}\n", fmt::join(links, "\n"));
    if (!write_at(file_, 0, text) || ftruncate(file_.get(), std::ssize(text)) != 0) {
      fail<Error>("the cache folder cannot be written to: {}", system_message());
    }
  }

 private:
  Descriptor file_;
};

Descriptor open_through(const std::vector<std::string>& links, const std::string& name) {
  for (const std::string& link : links) {
    Descriptor file(open(link.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
    struct stat status{};
    // Its holder may have closed it since, and opened something else.
    if (file && leads_to(link_to(file), name) && fstat(file.get(), &status) == 0 &&
        status.st_uid == geteuid()) {
      return file;
    }
  }
  return {};
}

Descriptor create(const std::string& name, const MemoryFile::Setup& setup) {
  Descriptor file(memfd_create(name.c_str(), MFD_CLOEXEC));
  if (!file || fchmod(file.get(), S_IRUSR | S_IWUSR) != 0) {
    fail<Error>("no file can be made in memory: {}", system_message());
  }
  setup(file);
  return file;
}

}  // namespace

MemoryFile::MemoryFile(const std::string& name, const Setup& setup) : name_("feedline-" + name) {
  if (name.empty()) {
    file_ = create(name_, setup);
    return;
  }
  list_path_ = fmt::format("{}/{}-{:016x}", private_folder("running"), name, pid_namespace_id());
  const HolderList list(list_path_, milliseconds(2000));
  std::vector<std::string> links = list.links_to(name_);
  file_ = open_through(links, name_);
  if (!file_) file_ = create(name_, setup);
  std::erase(links, link_to(file_));
  links.push_back(link_to(file_));
  list.write(links);
}

MemoryFile::~MemoryFile() {
  if (list_path_.empty() || process_.forked()) return;
  try {
    const HolderList list(list_path_, milliseconds(100));
    std::vector<std::string> links = list.links_to(name_);
    std::erase(links, link_to(file_));
    if (links.empty()) {
      unlink(list_path_.c_str());
    } else {
      list.write(links);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a stale list does no harm
  }
}

}  // namespace feedline
