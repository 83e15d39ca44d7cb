#include "executors/sharing/buffer_mappings.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "feedline/error.h"
#include "store/private_files.h"

namespace feedline {
namespace {

// Returns null if the mapping fails.
std::shared_ptr<void> map_buffer(const Descriptor& file, int buffer, int64_t bytes, int flags) {
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file.get(), offset_of_buffer(buffer));
  if (start == MAP_FAILED) return nullptr;
  return {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

// Returns whether no page of a private mapping has been written to, which would have made it an
// anonymous page. See the kernel's admin-guide/mm/pagemap.
bool is_unmodified(const Descriptor& page_flags, const void* start, int64_t bytes) {
  constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
  constexpr uint64_t kOfAFile = uint64_t{1} << 61;
  const int64_t page = sysconf(_SC_PAGESIZE);
  std::vector<uint64_t> flags((bytes + page - 1) / page);
  const auto size = static_cast<ssize_t>(flags.size() * sizeof(uint64_t));
  const auto offset =
      static_cast<off_t>(reinterpret_cast<uintptr_t>(start) / page * sizeof(uint64_t));
  // A sandbox's kernel may report nothing but zeros.
  return pread(page_flags.get(), flags.data(), size, offset) == size &&
         std::ranges::any_of(flags, [](uint64_t bits) { return (bits & kOfAFile) != 0; }) &&
         std::ranges::all_of(flags, [](uint64_t bits) {
           return (bits & kPresentOrSwapped) == 0 || (bits & kOfAFile) != 0;
         });
}

}  // namespace

BufferMappings::BufferMappings(const Descriptor& file, int64_t most_bytes)
    : file_(open_again(file, O_RDWR)),
      page_flags_(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)),
      most_bytes_(most_bytes),
      buffers_(kSharedBuffers) {}

char* BufferMappings::for_writing(int buffer, int64_t bytes) {
  SharedBuffer& mapped = buffers_[buffer];
  if (!mapped.writable) mapped.writable = map_buffer(file_, buffer, most_bytes_, MAP_SHARED);
  if (mapped.writable && mapped.populated < bytes) {
    // This is quicker than a fault for each page. Kernels before 5.14 answer with EINVAL.
    if (madvise(mapped.writable.get(), bytes, MADV_POPULATE_WRITE) != 0 && errno != EINVAL) {
      return nullptr;
    }
    mapped.populated = bytes;
  }
  return static_cast<char*>(mapped.writable.get());
}

std::optional<Array> BufferMappings::borrow(int buffer, int64_t bytes) {
  // A mapping keeps a file open, and so keeps its lock, without taking a descriptor.
  std::shared_ptr<void> use_lock;
  try {
    const Descriptor file = open_again(file_, O_RDONLY);
    if (!try_lock(file, offset_of_buffer(buffer), Access::kShared)) return std::nullopt;
    use_lock = map_buffer(file, buffer, 1, MAP_PRIVATE);
  } catch (const Error&) {
    return std::nullopt;
  }
  View view;
  {
    const std::scoped_lock lock(spares_mutex_);
    view = std::exchange(buffers_[buffer].spare, {});
  }
  if (view.bytes < bytes) view = {map_buffer(file_, buffer, bytes, MAP_PRIVATE), bytes};
  if (!use_lock || !view.memory) return std::nullopt;

  void* const start = view.memory.get();
  auto give_back = [owner = weak_from_this(), process = ForkDetector(), buffer, view,
                    use_lock](void* /*start*/) mutable {
    if (const auto alive = process.forked() ? nullptr : owner.lock()) {
      alive->keep_if_unchanged(buffer, std::move(view));
    }
  };
  const Array block(DType::kUint8, {bytes}, {start, std::move(give_back)});
  return is_in_use(buffer) ? block
                           : block.clone();  // A sandbox's kernel may have dropped the lock.
}

bool BufferMappings::is_in_use(int buffer) const {
  return is_locked(file_, offset_of_buffer(buffer));
}

void BufferMappings::keep_if_unchanged(int buffer, View view) {
  if (!is_unmodified(page_flags_, view.memory.get(), view.bytes)) return;
  const std::scoped_lock lock(spares_mutex_);
  std::swap(buffers_[buffer].spare, view);
}

}  // namespace feedline
