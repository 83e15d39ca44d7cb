#include "core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "core/fail.h"

namespace feedline {

// Without O_NONBLOCK, opening a pipe would wait for a writer.
InputFile::InputFile(const std::string& path)
    : descriptor(TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK))) {
  struct stat status{};
  if (!descriptor || fstat(descriptor.get(), &status) != 0) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {  // No fault of the file.
      fail<Error>("cannot open {}: {}", path, system_message());
    }
    fail<DataError>("cannot open the file: {}", system_message());
  }
  if (!S_ISREG(status.st_mode)) throw DataError("not a regular file");
  size = status.st_size;
  modified = static_cast<int64_t>(status.st_mtim.tv_sec * uint64_t{1'000'000'000} +
                                  status.st_mtim.tv_nsec);
}

void read_at(int descriptor, int64_t offset, void* out, int64_t count) {
  for (int64_t done = 0; done < count;) {
    const auto got = TEMP_FAILURE_RETRY(
        pread(descriptor, static_cast<char*>(out) + done, count - done, offset + done));
    if (got < 0) fail<DataError>("cannot read the file: {}", system_message());
    if (got == 0) throw DataError("the file shrank while it was being read");
    done += got;
  }
}

std::string absolute_path(std::string_view owner, const std::string& path) {
  std::error_code error;
  std::string absolute = std::filesystem::absolute(path, error);
  if (error || path.find('\0') != std::string::npos) {
    fail<ConfigError>("{}: \"{}\" is not a valid path", owner, path.c_str());
  }
  return absolute;
}

Array read_file(const std::string& path, int64_t at_most) {
  const InputFile file(path);
  if (file.size > kMaxFileBytes) {
    fail<DataError>("the file has {} bytes, over the limit of {}", file.size, kMaxFileBytes);
  }
  Array bytes(DType::kUint8, {std::min(file.size, at_most)});
  read_at(file.descriptor.get(), 0, bytes.data(), bytes.size());
  return bytes;
}

std::string system_message() { return std::generic_category().message(errno); }

}  // namespace feedline
