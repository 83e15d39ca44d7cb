#include "store/sample_cache.h"

#include <sys/stat.h>

#include <cstdlib>
#include <filesystem>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/fibers.h"
#include "store/private_files.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFolderKind = "samples";
constexpr std::string_view kTierTableEnding = ".table";

// Opens a tier's table, and then its files of blocks, through `open`, which keeps them open. A
// private tier's files have no names.
void open_tier(const std::string& name, int64_t samples, int64_t budget,
               const std::function<const Descriptor&(const std::string&)>& open,
               std::optional<CacheTier>& tier) {
  const Descriptor& table = open(name.empty() ? "" : name + std::string(kTierTableEnding));
  AppendFiles::Descriptors blocks{};
  blocks.fill(-1);
  for (int i = 0, count = CacheTier::block_files(table); i < count; ++i) {
    blocks[i] = open(name.empty() ? "" : fmt::format("{}.{}", name, i)).get();
  }
  tier.emplace(table, blocks, samples, budget);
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
  const auto open_as = [&](const std::string& tier_name) {
    std::deque<MemoryFile> files;
    const auto open = [&](const std::string& each) -> const Descriptor& {
      return files.emplace_back(each, [](const Descriptor& /*file*/) {}).descriptor();
    };
    open_tier(tier_name, samples, budget, open, memory_);
    memory_files_.swap(files);
  };
  try {
    open_as(name);
  } catch (const Error& error) {
    open_as("");
    problems_.push_back(
        fmt::format("Cache: this loader has a copy of its own in memory, since {}", error.what()));
  }
}

void SampleCache::open_disk(const std::string& name, int64_t samples, int64_t budget) {
  const std::string folder = private_folder(kFolderKind);
  if (!name.empty()) remove_other_versions(folder, name);
  std::deque<Descriptor> files;
  const auto open = [&](const std::string& each) -> const Descriptor& {
    return files.emplace_back(each.empty() ? open_temporary(folder)
                                           : open_private(fs::path(folder) / each));
  };
  open_tier(name, samples, budget, open, disk_);
  disk_files_.swap(files);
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
