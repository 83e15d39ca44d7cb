#include "io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/fail.h"
#include "core/hash.h"
#include "io/cold_reads.h"
#include "io/read_monitor.h"

namespace feedline {

namespace {

constexpr uint64_t kMissing = 1;

int64_t in_nanoseconds(const timespec& time) {
  return static_cast<int64_t>(time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec);
}

FileStatus status_of(const struct stat& status) {
  return {status.st_size, in_nanoseconds(status.st_mtim), in_nanoseconds(status.st_ctim),
          status.st_ino};
}

uint64_t stamp_of(int64_t size, uint64_t version) { return mix_bits(mix_bits(version) + size + 2); }

std::optional<uint64_t> stamp_of(const RemoteFile& file) {
  return file.version == 0 ? std::nullopt : std::optional(stamp_of(file.size, file.version));
}

// The device is left out, since machines that mount one file system number it differently.
uint64_t stamp_of(const FileStatus& file) {
  return stamp_of(file.size, mix_bits(mix_bits(file.modified) + file.changed) + file.inode);
}

// Runs system calls that may wait for a local file's metadata.
template <typename Calls>
void wait_for_file(const Calls& calls) {
  run_blocking([&] {
    const FileWaitCounter counter;
    calls();
  });
}

}  // namespace

InputFile::InputFile(const std::string& path, std::optional<RemoteFile> listed) {
  if (is_url(path)) {
    if (!listed) listed = remote_storage().find(path);
    if (!listed) throw DataError("cannot open the file: there is no such file");
    url = path;
    if (listed->is_gzip) decoded = remote_storage().read(path, INT64_MAX);
    size = decoded ? decoded->size() : listed->size;
    modified = static_cast<int64_t>(listed->version);
    return;
  }
  struct stat found{};
  wait_for_file([&] {
    // Without O_NONBLOCK, opening a pipe would wait for a writer.
    descriptor =
        Descriptor(TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
    if (descriptor && fstat(descriptor.get(), &found) == 0) return;
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {  // The file is not at fault.
      fail<Error>("cannot open {}: {}", path, system_message());
    }
    fail<DataError>("cannot open the file: {}", system_message());
  });
  if (!S_ISREG(found.st_mode)) throw DataError("not a regular file");
  status = status_of(found);
  size = status.size;
  modified = status.modified;
}

void InputFile::read_at(int64_t offset, void* out, int64_t count) const {
  if (decoded) {
    if (offset < 0 || count < 0 || offset > size - count)
      throw DataError("the file ends too early");
    std::copy_n(decoded->data<char>() + offset, count, static_cast<char*>(out));
  } else if (const std::optional<RemoteFile> remote = listed()) {
    if (count > 0) remote_storage().read_at(url, *remote, offset, out, count);
  } else {
    before_read(descriptor.get(), offset, count);
    run_blocking([&] { feedline::read_at(descriptor.get(), offset, out, count); });
  }
}

std::optional<uint64_t> InputFile::stamp() const {
  const std::optional<RemoteFile> remote = listed();
  return remote ? stamp_of(*remote) : stamp_of(status);
}

std::optional<RemoteFile> InputFile::listed() const {
  if (!is_remote()) return std::nullopt;
  return RemoteFile{size, static_cast<uint64_t>(modified), decoded.has_value()};
}

FileStatus InputFile::current_status() const {
  struct stat found{};
  wait_for_file([&] {
    if (fstat(descriptor.get(), &found) != 0)
      fail<DataError>("cannot read the file: {}", system_message());
  });
  return status_of(found);
}

void read_at(int descriptor, int64_t offset, void* out, int64_t count) {
  const FileWaitCounter counter(
      {static_cast<char*>(out), count > 0 ? static_cast<size_t>(count) : 0});
  for (int64_t done = 0; done < count;) {
    const auto got = TEMP_FAILURE_RETRY(
        pread(descriptor, static_cast<char*>(out) + done, count - done, offset + done));
    if (got < 0) fail<DataError>("cannot read the file: {}", system_message());
    if (got == 0) throw DataError("the file shrank while it was being read");
    done += got;
  }
}

std::string absolute_path(std::string_view owner, const std::string& path) {
  if (is_url(path)) {
    try {
      if (path.find('\0') != std::string::npos) throw ConfigError("a URL cannot hold a null byte");
      return remote_storage().register_url(path);
    } catch (const ConfigError& error) {
      fail<ConfigError>("{}: {}", owner, error.what());
    }
  }
  std::error_code error;
  std::string absolute = std::filesystem::absolute(path, error);
  if (error || path.find('\0') != std::string::npos) {
    fail<ConfigError>("{}: \"{}\" is not a valid path", owner, path.c_str());
  }
  for (const char* start : {"s3:/", "gs:/", "hf:/", "http:/", "https:/"}) {
    if (!path.starts_with(start) || std::filesystem::exists(start, error)) continue;
    fail<ConfigError>("{}: the URL starts with {}, as pathlib leaves it; give a string with {}/",
                      owner, start, start);
  }
  return absolute;
}

std::string absolute_folder(std::string_view owner, const std::string& path) {
  const std::string folder = absolute_path(owner, path);
  return folder.ends_with('/') ? folder : folder + '/';
}

std::string folder_around(std::string_view owner, const std::string& path) {
  if (!is_url(path)) {
    return absolute_folder(owner, std::filesystem::path(absolute_path(owner, path)).parent_path());
  }
  const size_t query = query_start(path);
  const size_t slash = std::max(path.rfind('/', query), path_start(path));
  return absolute_folder(owner, path.substr(0, slash) + '/' + path.substr(query));
}

std::string join_path(const std::string& folder, std::string_view path) {
  if (path.starts_with('/') || is_url(path)) return std::string(path);
  std::string joined = folder;
  if (!is_url(folder)) return joined.append(path);
  // An object store would take "." and ".." for names, so they are resolved here.
  const size_t top = path_start(folder) + 1;
  for (size_t slash = 0; (slash = path.find('/')) != path.npos; path.remove_prefix(slash + 1)) {
    const std::string_view name = path.substr(0, slash);
    if (name == "..") {
      if (joined.size() > top) joined.resize(joined.rfind('/', joined.size() - 2) + 1);
    } else if (!name.empty() && name != ".") {
      joined.append(name).push_back('/');
    }
  }
  return joined.append(path);
}

size_t query_start(std::string_view url) {
  const auto starts_with = [&](std::string_view scheme) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return std::ranges::equal(url.substr(0, scheme.size()), scheme, {}, lower);
  };
  const bool is_http = starts_with("http://") || starts_with("https://");
  return is_http ? std::min(url.find('?'), url.size()) : url.size();
}

size_t path_start(std::string_view url) {
  return std::min(url.find('/', url.find("://") + 3), query_start(url));
}

bool is_file(const std::string& path) {
  if (is_url(path)) return remote_storage().find(path).has_value();
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

std::optional<uint64_t> file_stamp(const FoundFile& file) {
  if (is_url(file.path)) {
    const auto remote = file.listed ? file.listed : remote_storage().find(file.path);
    return remote ? stamp_of(*remote) : kMissing;
  }
  struct stat status{};
  bool exists = false;
  wait_for_file([&] { exists = stat(file.path.c_str(), &status) == 0; });
  return exists ? stamp_of(status_of(status)) : kMissing;
}

Array read_file(const std::string& path, int64_t at_most) {
  return is_url(path) ? remote_storage().read(path, at_most) : read_file(InputFile(path), at_most);
}

Array read_file(const InputFile& file, int64_t at_most) {
  if (file.size > kMaxFileBytes) {
    fail<DataError>("the file has {} bytes, over the limit of {}", file.size, kMaxFileBytes);
  }
  Array bytes(DType::kUint8, {std::min(file.size, at_most)});
  file.read_at(0, bytes.data(), bytes.size());
  return bytes;
}

std::string system_message() { return std::generic_category().message(errno); }

}  // namespace feedline
