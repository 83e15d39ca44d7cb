#include "core/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "core/descriptor.h"
#include "core/fail.h"

namespace feedline {
Array read_file(const std::string& path, int64_t at_most) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(TEMP_FAILURE_RETRY(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) {
    if (errno == EMFILE || errno == ENFILE || errno == ENOMEM) {  // No fault of the file.
      fail<Error>("cannot open {}: {}", path, system_message());
    }
    fail<DataError>("cannot open the file: {}", system_message());
  }
  if (!S_ISREG(status.st_mode)) throw DataError("not a regular file");
  if (status.st_size > kMaxFileBytes) {
    fail<DataError>("the file has {} bytes, over the limit of {}", status.st_size, kMaxFileBytes);
  }

  const int64_t size = std::min<int64_t>(status.st_size, at_most);
  Array bytes(DType::kUint8, {size});
  for (int64_t done = 0; done < size;) {
    const auto count = TEMP_FAILURE_RETRY(read(file.get(), bytes.data<char>() + done, size - done));
    if (count < 0) fail<DataError>("cannot read the file: {}", system_message());
    if (count == 0) throw DataError("the file shrank while it was being read");
    done += count;
  }
  return bytes;
}

std::string system_message() { return std::generic_category().message(errno); }

}  // namespace feedline
