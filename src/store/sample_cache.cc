#include "store/sample_cache.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/fibers.h"
#include "store/memory_file.h"
#include "store/private_files.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderKind = "samples";
constexpr std::string_view kTierTableEnding = ".table";

using KeptFile = std::shared_ptr<const Descriptor>;

std::string blocks_ending(int number) { return fmt::format(".{}", number); }

// A tier needs its first file of blocks, but can do without any other.
CacheTier::Files tier_files(KeptFile table, std::function<Descriptor(int)> find,
                            const std::function<KeptFile(int)>& keep) {
  const auto try_to_keep = [keep](int number) -> KeptFile {
    try {
      return keep(number);
    } catch (const Error&) {
      return nullptr;
    }
  };
  return {std::move(table), keep(0), {std::move(find), try_to_keep}};
}

CacheTier::Files files_in_memory(const MemoryFile::Address& stem) {
  const auto keep = [stem](const std::string& ending) {
    const auto file = std::make_shared<MemoryFile>(stem + ending, [](const Descriptor& /*new*/) {});
    return KeptFile(file, &file->descriptor());
  };
  return tier_files(
      keep(std::string(kTierTableEnding)),
      [stem](int number) { return MemoryFile::find(stem + blocks_ending(number)); },
      [keep](int number) { return keep(blocks_ending(number)); });
}

// A table without a name is private or has been cleared, and its blocks get no names either.
CacheTier::Files files_on_disk(const std::string& folder, const std::string& name) {
  const std::string stem = fs::path(folder) / name;
  const bool is_private = name.empty();
  const KeptFile table = std::make_shared<Descriptor>(
      is_private ? open_temporary(folder) : open_private(stem + std::string(kTierTableEnding)));
  const auto has_name = [=] { return !is_private && !is_removed(*table); };
  return tier_files(
      table,
      [=](int number) {
        return has_name() ? open_to_read(stem + blocks_ending(number)) : Descriptor();
      },
      [=](int number) {
        return std::make_shared<Descriptor>(has_name() ? open_private(stem + blocks_ending(number))
                                                       : open_temporary(folder));
      });
}

void remove_other_versions(const std::string& folder, const std::string& name) {
  const std::string identity = name.substr(0, name.find('-') + 1);
  for (const fs::path& file : entries_of(folder)) {
    const std::string other = file.filename();
    if (other.starts_with(identity) && !other.starts_with(name + '.')) unlink(file.c_str());
  }
}

uint32_t digest(uint64_t stamp) { return static_cast<uint32_t>(mix_bits(stamp)) | 1U; }

}  // namespace

SampleCache::SampleCache(const Key& key, int64_t samples, int64_t memory, int64_t disk,
                         StampOf stamp_of)
    : stamp_of_(std::move(stamp_of)),
      samples_(samples),
      disk_persists_(key.identity.has_value()),
      is_mutable_(key.is_mutable),
      seen_(static_cast<uint32_t*>(std::calloc(samples + 1, sizeof(uint32_t))), std::free) {
  if (!seen_) throw std::bad_alloc();
  const std::string name =
      key.identity ? fmt::format("{:016x}-{:016x}", *key.identity, key.version) : "";
  try {
    if (memory > 0) open_memory(name, samples, memory);
  } catch (const Error& error) {
    problems_.push_back(fmt::format("Cache: nothing is kept in memory, since {}", error.what()));
  }
  try {
    if (disk > 0) open_disk(name, samples, disk);
  } catch (const Error& error) {
    problems_.push_back(fmt::format("Cache: nothing is kept on disk, since {}", error.what()));
  }
}

void SampleCache::open_memory(const std::string& name, int64_t samples, int64_t budget) {
  try {
    memory_.emplace(files_in_memory(MemoryFile::Address::of(name)), samples, budget);
  } catch (const Error& error) {
    memory_.emplace(files_in_memory(MemoryFile::Address::of("")), samples, budget);
    problems_.push_back(
        fmt::format("Cache: this loader has a copy of its own in memory, since {}", error.what()));
  }
}

void SampleCache::open_disk(const std::string& name, int64_t samples, int64_t budget) {
  const std::string folder = private_folder(kFolderKind);
  if (!name.empty()) remove_other_versions(folder, name);
  disk_.emplace(files_on_disk(folder, name), samples, budget);
}

std::optional<Array> SampleCache::find(int64_t index) {
  if (index >= samples_) return std::nullopt;  // A Python dataset may grow.
  const bool is_seen_before = std::atomic_ref(seen_.get()[index]).load() != 0;
  for (const std::optional<CacheTier>* tier : {&memory_, &disk_}) {
    if (!*tier) continue;
    const CacheTier& store = **tier;
    const std::optional<CacheTier::Entry> entry = store.find(index);
    if (!entry || !is_current(index, *entry)) continue;
    std::optional<Array> block;
    const auto read = [&] { block = store.read(index, *entry); };
    tier == &disk_ ? run_blocking(read) : read();
    if (!block) continue;
    // After one epoch, the disk holds only what did not fit in memory. Copy the rest to it too, so
    // that the next run finds every sample.
    if (is_seen_before && tier == &memory_ && disk_ && disk_persists_ && !disk_->is_full() &&
        disk_->find(index).value_or(CacheTier::Entry()).checksum != entry->checksum) {
      disk_->add(index, entry->stamp, *block);
    }
    return block;
  }
  return std::nullopt;
}

bool SampleCache::is_current(int64_t index, const CacheTier::Entry& entry) {
  if (!is_mutable_ && std::atomic_ref(seen_.get()[index]).load() == digest(entry.stamp))
    return true;
  const std::optional<uint64_t> stamp = stamp_of_(index);
  if (stamp) remember_stamp(index, *stamp);
  return stamp == entry.stamp;
}

void SampleCache::remember_stamp(int64_t index, uint64_t stamp) {
  std::atomic_ref(seen_.get()[index]).store(digest(stamp));
}

bool SampleCache::has_room() const {
  return (memory_ && !memory_->is_full()) || (disk_ && !disk_->is_full());
}

void SampleCache::add(int64_t index, uint64_t stamp, const Array& block) {
  if (index >= samples_) return;
  remember_stamp(index, stamp);
  if (memory_ && memory_->add(index, stamp, block)) return;
  if (disk_) disk_->add(index, stamp, block);
}

std::vector<std::string> SampleCache::problems() const {
  std::vector<std::string> problems = problems_;
  for (const auto& [place, tier] : {std::pair("in memory", &memory_), {"on disk", &disk_}}) {
    const std::string problem = *tier ? (*tier)->problem() : "";
    if (problem.empty()) continue;
    problems.push_back(fmt::format("Cache: no more is kept {}, since {}", place, problem));
  }
  return problems;
}

SampleCache::Usage SampleCache::usage() {
  Usage usage;
  for (const fs::path& file : entries_of(private_folder_path(kFolderKind))) {
    struct stat status{};
    if (lstat(file.c_str(), &status) != 0) continue;
    if (file.extension() == kTierTableEnding) ++usage.caches;
    usage.bytes += std::min<int64_t>(status.st_size, status.st_blocks * S_BLKSIZE);
  }
  return usage;
}

void SampleCache::clear() {
  for (const fs::path& file : entries_of(private_folder_path(kFolderKind))) unlink(file.c_str());
}

}  // namespace feedline
