#include "store/private_files.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "core/fail.h"
#include "io/file.h"
#include "store/cache_folder.h"

namespace feedline {
namespace {

Descriptor checked(int number, const std::string& path) {
  if (number < 0) fail<Error>("{} cannot be opened: {}", path, system_message());
  return Descriptor(number);
}

struct flock range_of(int64_t byte, int type) {
  struct flock range{};
  range.l_type = static_cast<int16_t>(type);
  range.l_whence = SEEK_SET;
  range.l_start = byte;
  range.l_len = 1;
  return range;
}

}  // namespace

std::string private_folder_path(std::string_view kind) {
  const std::string parent = cache_folder();
  return parent.empty() ? "" : fmt::format("{}/{}-{}", parent, kind, geteuid());
}

std::string private_folder(std::string_view kind) {
  std::string folder = private_folder_path(kind);
  if (folder.empty()) throw Error("there is no cache folder; set FEEDLINE_CACHE_DIR");
  std::error_code failure;
  std::filesystem::create_directories(std::filesystem::path(folder).parent_path(), failure);
  struct stat status{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &status) != 0) {
    fail<Error>("{} cannot be made: {}; set FEEDLINE_CACHE_DIR", folder,
                failure ? failure.message() : system_message());
  }
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() ||
      ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0 && chmod(folder.c_str(), S_IRWXU) != 0)) {
    fail<Error>("{} is not a folder of this user alone; set FEEDLINE_CACHE_DIR", folder);
  }
  return folder;
}

Descriptor open_private(const std::string& path) {
  return checked(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR),
                 path);
}

Descriptor open_temporary(const std::string& folder) {
  std::string path = folder + "/temporary-XXXXXX";
  Descriptor file = checked(mkostemp(path.data(), O_CLOEXEC), folder);
  unlink(path.c_str());
  return file;
}

Descriptor open_again(const Descriptor& file, int flags) {
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  return checked(open(path.c_str(), flags | O_CLOEXEC), path);
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code error;
  for (std::filesystem::directory_iterator at(folder, error); !error && at != end(at);
       at.increment(error)) {
    paths.push_back(at->path());
  }
  return paths;
}

// These two do not ask for the file's times. If anyone has, Linux 6.13 and later update the inode
// at the next write, which makes a small one several times as slow.
int64_t size_of(int descriptor) {
  struct statx status{};
  return statx(descriptor, "", AT_EMPTY_PATH, STATX_SIZE, &status) == 0
             ? static_cast<int64_t>(status.stx_size)
             : 0;
}

bool is_removed(const Descriptor& file) {
  struct statx status{};
  return statx(file.get(), "", AT_EMPTY_PATH, STATX_NLINK, &status) == 0 && status.stx_nlink == 0;
}

int64_t largest_file_allowed() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  getrlimit(RLIMIT_FSIZE, &limit);
  return static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, INT64_MAX));
}

bool write_at(const Descriptor& file, int64_t offset, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file.get(), bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) return false;
    bytes.remove_prefix(written);
    offset += written;
  }
  return true;
}

bool try_lock(const Descriptor& file, int64_t byte, Access access) {
  struct flock range = range_of(byte, access == Access::kShared ? F_RDLCK : F_WRLCK);
  return fcntl(file.get(), F_OFD_SETLK, &range) == 0;
}

void unlock(const Descriptor& file, int64_t byte) {
  struct flock range = range_of(byte, F_UNLCK);
  fcntl(file.get(), F_OFD_SETLK, &range);
}

bool is_locked(const Descriptor& file, int64_t byte) {
  struct flock range = range_of(byte, F_WRLCK);
  return fcntl(file.get(), F_OFD_GETLK, &range) != 0 || range.l_type != F_UNLCK;
}

}  // namespace feedline
