#include "prepare/set_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <filesystem>
#include <thread>

#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"
#include "io/file.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kManifest = "manifest.json";
constexpr std::string_view kUnfinished = "unfinished.json";
// The lock file is never removed, since a process may be waiting for it. It also marks the folder
// as a prepared set's.
constexpr std::string_view kLock = ".feedline-lock";
constexpr std::string_view kPartial = ".partial";

[[noreturn]] void refuse_write(const std::string& path) {
  fail<Error>(
      "prepare: cannot write {}: {}. What is done stays, and the next call goes on from there",
      path, system_message());
}

bool is_shard_name(std::string_view name) {
  const size_t digits = name.find('-') + 1;
  const auto shard = parse_number<int64_t>(name.substr(digits, name.find('.') - digits));
  return shard && (name == records_name(*shard) || name == index_name(*shard));
}

bool is_set_name(std::string_view name) {
  if (name.ends_with(kPartial)) name.remove_suffix(kPartial.size());
  return name == kManifest || name == kUnfinished || is_shard_name(name);
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

PartialFile::PartialFile(std::string path)
    : path_(std::move(path)),
      partial_path_(path_ + std::string(kPartial)),
      file_(open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
  if (!file_) refuse_write(path_);
}

PartialFile::~PartialFile() {
  if (file_) unlink(partial_path_.c_str());
}

void PartialFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = TEMP_FAILURE_RETRY(::write(file_.get(), bytes.data(), bytes.size()));
    if (written < 0) refuse_write(path_);
    bytes.remove_prefix(written);
  }
}

void PartialFile::commit() {
  if (fsync(file_.get()) != 0 || rename(partial_path_.c_str(), path_.c_str()) != 0) {
    refuse_write(path_);
  }
  file_ = Descriptor();
}

SetFolder::SetFolder(std::string_view owner, const std::string& path)
    : owner_(owner), path_(absolute_path(owner, path)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  std::error_code error;
  if (!is_url(path_) && exists(path_) && !fs::is_directory(path_, error)) {
    fail<ConfigError>("{}: {} is a file; give a folder", owner_, path_);
  }
}

// A forked child shares the lock, so closing the file would not be enough.
SetFolder::~SetFolder() {
  if (lock_) flock(lock_.get(), LOCK_UN);
}

std::string SetFolder::path_of(std::string_view name) const {
  return fmt::format("{}/{}", path_, name);
}

std::vector<std::string> SetFolder::names() const {
  std::vector<std::string> found;
  std::error_code error;
  for (fs::directory_iterator entry(path_, error), end; !error && entry != end;
       entry.increment(error)) {
    found.push_back(entry->path().filename());
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    fail<ConfigError>("{}: cannot list {}: {}", owner_, path_, error.message());
  }
  std::ranges::sort(found);
  return found;
}

std::optional<Manifest> SetFolder::read(std::string_view name) const {
  const std::string path = path_of(name);
  const std::string owner = fmt::format("{}: {}", owner_, path);
  if (is_url(path) ? !is_file(path) : !exists(path) && errno == ENOENT) return std::nullopt;
  try {
    return Manifest::parse(as_text(read_file(path)), owner);
  } catch (const DataError& error) {
    fail<ConfigError>("{}: {}", owner, error.reason());
  }
}

std::optional<Manifest> SetFolder::finished() const {
  std::optional<Manifest> manifest = read(kManifest);
  if (manifest && manifest->checksums.empty()) {
    fail<ConfigError>("{}: {}: it lists no shards", owner_, path_of(kManifest));
  }
  return manifest;
}

std::optional<Manifest> SetFolder::unfinished() const { return read(kUnfinished); }

// Returns whether the manifest `name` exists. Throws ConfigError if another file has its name.
bool SetFolder::has_own(std::string_view name) const {
  const std::string path = path_of(name);
  try {
    if (Value::parse(as_text(read_file(path)))["format"].as_string() == Manifest::kFormat)
      return true;
  } catch (const DataError&) {
    if (!exists(path)) return false;
  } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): it is refused below
  }
  fail<ConfigError>(
      "{}: {} is not of a prepared set, which needs that name; give another folder, or remove the "
      "file if it is a set's and is damaged",
      owner_, path);
}

void SetFolder::refuse_foreign(bool may_coexist) const {
  // List the folder first: a process that starts meanwhile creates the lock before any other file.
  std::vector<std::string> foreign = names();
  bool is_ours = exists(path_of(kLock));
  for (const std::string_view name : {kManifest, kUnfinished}) {
    // A copy of the folder may lack hidden files.
    if (std::ranges::binary_search(foreign, name) && has_own(name)) is_ours = true;
  }
  if (is_ours) return;
  std::erase(foreign, "lost+found");
  if (const auto taken = std::ranges::find_if(foreign, is_set_name); taken != foreign.end()) {
    fail<ConfigError>("{}: {} is not of a prepared set, which needs that name; give another folder",
                      owner_, path_of(*taken));
  }
  if (foreign.empty() || may_coexist) return;
  fail<ConfigError>(
      "{}: {} holds other files: {}; give a new folder, or pass overwrite=True to write beside "
      "them",
      owner_, path_, first_few(foreign, 3));
}

void SetFolder::lock() {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) fail<ConfigError>("{}: cannot make {}: {}", owner_, path_, error.message());
  const std::string path = path_of(kLock);
  Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (!file) fail<Error>("{}: cannot write in {}: {}", owner_, path_, system_message());
  while (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      fail<Error>("{}: cannot lock {}: {}; prepare on another file system, and move the set here",
                  owner_, path, system_message());
    }
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  lock_ = std::move(file);
  for (const std::string& name : names()) {
    if (name.ends_with(kPartial) && is_set_name(name)) remove(name);
  }
}

bool SetFolder::is_writable() const {
  const std::string lock = path_of(kLock);
  return access((exists(lock) ? lock : path_).c_str(), W_OK) == 0;
}

bool SetFolder::has_shards() const { return std::ranges::any_of(names(), is_shard_name); }

int64_t SetFolder::room(bool if_cleared) const {
  std::error_code error;
  const fs::space_info space = fs::space(path_, error);
  if (error || space.capacity == 0) return INT64_MAX;  // Some file systems do not tell.
  uintmax_t bytes = space.available;
  for (const std::string& name : if_cleared ? names() : std::vector<std::string>()) {
    const uintmax_t size = is_set_name(name) ? fs::file_size(path_of(name), error) : 0;
    if (!error) bytes += size;
  }
  return static_cast<int64_t>(std::min<uintmax_t>(bytes, INT64_MAX));
}

void SetFolder::clear() const {
  remove(kManifest);
  remove(kUnfinished);
  sync();
  for (const std::string& name : names()) {
    if (is_set_name(name)) remove(name);
  }
  sync();  // Otherwise a crash could leave an old shard under a new plan.
}

void SetFolder::begin(const Manifest& plan) const {
  write(kUnfinished, plan);
  remove(kManifest);
  sync();
}

void SetFolder::remove_shard(int64_t shard) const {
  remove(index_name(shard));
  remove(records_name(shard));
}

void SetFolder::finish(const Manifest& manifest) const {
  sync();  // The shards must be durable before the manifest is.
  write(kManifest, manifest);
  remove(kUnfinished);
}

void SetFolder::write(std::string_view name, const Manifest& manifest) const {
  PartialFile file(path_of(name));
  file.append(manifest.to_json());
  file.commit();
  sync();
}

void SetFolder::remove(std::string_view name) const {
  const std::string path = path_of(name);
  if (unlink(path.c_str()) != 0 && errno != ENOENT) {
    fail<Error>("{}: cannot remove {}: {}", owner_, path, system_message());
  }
}

void SetFolder::sync() const {
  const Descriptor folder(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // Some file systems cannot sync a folder.
  if (!folder || (fsync(folder.get()) != 0 && errno != EINVAL)) refuse_write(path_);
}

}  // namespace feedline
