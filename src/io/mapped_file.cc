#include "io/mapped_file.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/uio.h>

#include <cerrno>
#include <chrono>
#include <climits>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "core/fail.h"
#include "core/hash.h"

namespace feedline {
namespace {

constexpr int64_t kNanosecondsBetweenChecks = 20'000;
constexpr int64_t kMaxKeptOfAMap = 64'000'000;
constexpr int64_t kMaxKeptOfAllMaps = 256'000'000;

std::atomic<int64_t> kept_of_all_maps = 0;

int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

[[noreturn]] void refuse_changed_file(const std::string& path) {
  fail<DataError>(
      "{} has changed since Arrays got it; make the source anew or, if it is meant to change, map "
      "it with the mode \"r+\"",
      path);
}

/// A line of /proc/self/maps.
struct MemoryMap {
  uintptr_t start = 0;
  uintptr_t end = 0;
  std::string rights;
  int64_t offset = 0;
  uint64_t inode = 0;
  std::string name;
};

// The kernel may list one map in several pieces, which this joins.
std::optional<MemoryMap> find_map(uintptr_t begin, uintptr_t end) {
  std::ifstream maps("/proc/self/maps");
  std::optional<MemoryMap> found;
  MemoryMap map;
  char dash = 0;
  for (std::string rest; std::getline(maps >> std::hex >> map.start >> dash >> map.end, rest);) {
    if (map.end <= begin) continue;
    std::string device;
    std::istringstream line(rest);
    line >> map.rights >> std::hex >> map.offset >> device >> std::dec >> map.inode >> std::ws;
    if (!std::getline(line, map.name) || map.inode == 0) break;
    if (!found) {
      if (map.start > begin) break;
      found = map;
    } else if (map.start != found->end || map.inode != found->inode ||
               map.offset - found->offset != static_cast<int64_t>(map.start - found->start)) {
      break;
    }
    found->end = map.end;
    if (found->end >= end) return found;
  }
  return std::nullopt;
}

// Hashes at most a megabyte, taken from all over the file.
uint64_t hash_of_spread_blocks(const InputFile& file, int64_t size) {
  constexpr int64_t kBlocks = 64;
  constexpr int64_t kHashedBlockBytes = 1 << 14;
  std::string bytes;
  uint64_t result = 0;
  for (int64_t i = 0; i < kBlocks; ++i) {
    const int64_t begin = size / kBlocks * i;
    bytes.resize(std::min(kHashedBlockBytes, i + 1 < kBlocks ? size / kBlocks : size - begin));
    file.read_at(begin, bytes.data(), std::ssize(bytes));
    result = hash(bytes, result);
  }
  return result;
}

}  // namespace

ThrottledChangeCheck::ThrottledChangeCheck(const InputFile& file)
    : changes_(file.status), excerpts_(hash_of_spread_blocks(file, file.status.size)) {}

bool ThrottledChangeCheck::has_changed(const InputFile& file) const {
  return changes_.has_changed(
      file, [&] { return hash_of_spread_blocks(file, original().size) == excerpts_; });
}

bool ThrottledChangeCheck::should_check() const {
  return nanoseconds_now() >= next_check_at_.load(std::memory_order_relaxed);
}

void ThrottledChangeCheck::report(bool has_changed, const std::string& path) const {
  next_check_at_ = has_changed ? 0 : nanoseconds_now() + kNanosecondsBetweenChecks;
  if (has_changed) refuse_changed_file(path);
}

std::unique_ptr<MappedFile> MappedFile::behind(const char* begin, const char* end) {
  const auto address = reinterpret_cast<uintptr_t>(begin);
  const std::optional<MemoryMap> map = find_map(address, reinterpret_cast<uintptr_t>(end));
  if (!map || !map->name.starts_with('/') || !is_file(map->name)) return nullptr;
  std::optional<InputFile> file;
  try {
    file.emplace(map->name);
  } catch (const DataError&) {  // The process may have given up its right to open it.
    return nullptr;
  }
  auto mapped = std::make_unique<MappedFile>();
  mapped->path_ = map->name;
  mapped->start_ = begin - (address - map->start);
  mapped->offset_ = map->offset;
  const bool is_shared = map->rights.ends_with('s');
  const bool is_read_only = map->rights.starts_with("r-");
  mapped->is_writable_ = is_shared && !is_read_only;
  // An overlay file system may list the inode of a layer below, and then nothing proves that the
  // name still leads to the mapped file.
  mapped->equals_file_ = is_shared && file->status.inode == map->inode;
  // A write through another map sets the file's times only if its page has been saved since the
  // last one.
  if (!mapped->is_writable_) fdatasync(file->descriptor.get());
  file->status = file->current_status();
  mapped->change_check_ = std::make_unique<ThrottledChangeCheck>(*file);
  if (is_read_only) mapped->stamp_ = file->stamp();
  // NumPy already holds a descriptor for each map, and a program may have hundreds of maps.
  if (has_spare_descriptors(file->descriptor)) mapped->file_ = std::move(file);
  return mapped;
}

MappedFile::~MappedFile() { kept_of_all_maps -= std::ssize(kept_); }

void MappedFile::keep_in_memory(const char* begin, const char* end) {
  const int64_t count = end - begin;
  if (!stamp_ || count > kMaxKeptOfAMap || kept_of_all_maps + count > kMaxKeptOfAllMaps) return;
  // On tmpfs, a write through another map sets no time, so `check` would let stale bytes pass.
  struct statfs disk{};
  if (statfs(path_.c_str(), &disk) != 0 || disk.f_type == TMPFS_MAGIC) return;
  std::string bytes(count, '\0');
  copy(begin, bytes.data(), count);
  kept_ = std::move(bytes);
  kept_from_ = begin;
  kept_of_all_maps += count;
}

void MappedFile::copy(const char* from, char* out, int64_t count) const {
  if (kept_from_ != nullptr) {
    std::memcpy(out, kept_.data() + (from - kept_from_), count);
    return;
  }
  if (file_ && equals_file_) {
    try {
      return file_->read_at(offset_ + (from - start_), out, count);
    } catch (const DataError&) {
      if (file_->current_status().size < offset_ + (from - start_) + count)
        refuse_changed_file(path_);
      throw;
    }
  }
  // This takes twice as long, but needs no descriptor, and sees a private map's own changes.
  while (count > 0) {
    const iovec target{out, static_cast<size_t>(count)};
    const iovec origin{const_cast<char*>(from), static_cast<size_t>(count)};
    ssize_t copied = process_vm_readv(getpid(), &target, 1, &origin, 1, 0);
    if (copied < 0 && errno == EFAULT) refuse_changed_file(path_);
    if (copied < 0) {  // A sandbox may forbid the call.
      change_check_->report(has_changed(), path_);
      std::memcpy(out, from, copied = count);
    }
    from += copied;
    out += copied;
    count -= copied;
  }
}

void MappedFile::gather(std::span<const char* const> pieces, char* out, int64_t count) const {
  std::vector<iovec> origins;
  while (!pieces.empty()) {
    const auto group = pieces.first(std::min<size_t>(pieces.size(), IOV_MAX));
    pieces = pieces.subspan(group.size());
    const int64_t total = count * std::ssize(group);
    if (kept_from_ == nullptr) {
      origins.clear();
      for (const char* piece : group) {
        origins.push_back({const_cast<char*>(piece), static_cast<size_t>(count)});
      }
      const iovec target{out, static_cast<size_t>(total)};
      if (process_vm_readv(getpid(), &target, 1, origins.data(), origins.size(), 0) == total) {
        out += total;
        continue;
      }
    }
    for (const char* piece : group) copy(piece, std::exchange(out, out + count), count);
  }
}

void MappedFile::check() const {
  if (change_check_->should_check()) change_check_->report(has_changed(), path_);
}

bool MappedFile::has_changed() const {
  const auto differs = [&](const InputFile& file) {
    return is_writable_ ? file.current_status().size != change_check_->original().size
                        : change_check_->has_changed(file);
  };
  if (file_) return differs(*file_);
  // A map keeps its file even after the file is deleted, or another file takes its name.
  if (!is_file(path_)) return false;
  const InputFile file(path_);
  return file.status.inode == change_check_->original().inode && differs(file);
}

std::optional<uint64_t> MappedFile::stamp_as(const std::string& path) const {
  std::error_code error;
  return std::filesystem::equivalent(path_, path, error) ? stamp_ : std::nullopt;
}

}  // namespace feedline
