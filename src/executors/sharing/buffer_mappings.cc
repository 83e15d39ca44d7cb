#include "executors/sharing/buffer_mappings.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>

#include "feedline/error.h"
#include "store/private_files.h"

namespace feedline {
namespace {

// Null if it fails.
std::shared_ptr<void> map_shelf(const Descriptor& file, int shelf, int64_t bytes, int flags) {
  void* start =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file.get(), start_of_shelf(shelf));
  if (start == MAP_FAILED) return nullptr;
  return {start, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

// A page that was written to is no longer the file's. See the kernel's admin-guide/mm/pagemap.
bool shows_only_the_file(const Descriptor& page_flags, const void* start, int64_t bytes) {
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
      shelves_(kShelves) {}

char* BufferMappings::for_writing(int shelf, int64_t bytes) {
  SharedBuffer& mapped = shelves_[shelf];
  if (!mapped.writable) mapped.writable = map_shelf(file_, shelf, most_bytes_, MAP_SHARED);
  if (mapped.writable && mapped.populated < bytes) {
    // Quicker than a fault for each page. Kernels before 5.14 do not know it.
    if (madvise(mapped.writable.get(), bytes, MADV_POPULATE_WRITE) != 0 && errno != EINVAL) {
      return nullptr;
    }
    mapped.populated = bytes;
  }
  return static_cast<char*>(mapped.writable.get());
}

std::optional<Array> BufferMappings::borrow(int shelf, int64_t bytes) {
  // A mapping keeps a file open, and so keeps its lock, without taking a descriptor.
  std::shared_ptr<void> loan;
  try {
    const Descriptor file = open_again(file_, O_RDONLY);
    if (!try_lock(file, start_of_shelf(shelf), Access::kShared)) return std::nullopt;
    loan = map_shelf(file, shelf, 1, MAP_PRIVATE);
  } catch (const Error&) {
    return std::nullopt;
  }
  View view;
  {
    const std::scoped_lock lock(spares_mutex_);
    view = std::exchange(shelves_[shelf].spare, {});
  }
  if (view.bytes < bytes) view = {map_shelf(file_, shelf, bytes, MAP_PRIVATE), bytes};
  if (!loan || !view.memory) return std::nullopt;

  void* const start = view.memory.get();
  auto give_back = [owner = weak_from_this(), process = ForkDetector(), shelf, view,
                    loan](void* /*start*/) mutable {
    if (const auto alive = process.forked() ? nullptr : owner.lock()) {
      alive->keep_if_unchanged(shelf, std::move(view));
    }
  };
  const Array block(DType::kUint8, {bytes}, {start, std::move(give_back)});
  return is_lent(shelf) ? block : block.clone();  // A sandbox's kernel may have dropped the lock.
}

bool BufferMappings::is_lent(int shelf) const { return is_locked(file_, start_of_shelf(shelf)); }

void BufferMappings::keep_if_unchanged(int shelf, View view) {
  if (!shows_only_the_file(page_flags_, view.memory.get(), view.bytes)) return;
  const std::scoped_lock lock(spares_mutex_);
  std::swap(shelves_[shelf].spare, view);
}

}  // namespace feedline
