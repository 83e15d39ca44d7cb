#include "store/shard_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <chrono>
#include <filesystem>

#include "core/fail.h"
#include "core/hash.h"
#include "core/text.h"
#include "core/threads/fibers.h"
#include "core/threads/interrupt.h"
#include "io/inflate.h"
#include "store/cache_folder.h"
#include "store/private_files.h"
#include "store/unpacked_copies.h"

namespace feedline {
namespace {

namespace fs = std::filesystem;

// Raise the number with any change to these files, or to what a scan takes for a sample.
constexpr uint64_t kCacheFormat = 4;

// A copy up to this size is written whatever it holds, and the scan checks it. An empty tar file is
// all zeros, and has no signature.
constexpr int64_t kMaxUnrecognized = 1 << 16;
// No dataset grows this much, but a file that was made to fill a disk does.
constexpr int64_t kMaxGrowth = 500;
constexpr int64_t kAllowedAtAnyGrowth = 1'000'000'000;

/// Locks a shard's folder against other threads and processes. The system releases the lock if this
/// process is killed.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder)
      : file_(open((folder + "/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)) {
    while (flock(file_.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return;
      sleep_interruptibly(std::chrono::milliseconds(10));
    }
    held_ = true;
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  // Closing the descriptor would not unlock it if a forked child has it too.
  ~FolderLock() { flock(file_.get(), LOCK_UN); }

  /// Returns whether the lock was taken. Some network file systems have no locks.
  bool held() const { return held_; }

 private:
  Descriptor file_;
  bool held_ = false;
};

// Writes `bytes`. Returns the reason for a failure, or "" on success.
std::string write_or_explain(const Descriptor& file, int64_t offset, std::string_view bytes) {
  if (offset + std::ssize(bytes) > largest_file_allowed()) {
    return "it would pass the process's limit on a file's size";
  }
  if (is_nearly_full(file.get())) return "the disk is nearly full";
  return write_at(file, offset, bytes) ? "" : system_message();
}

bool write_whole(const std::string& path, std::string_view bytes) {
  const Descriptor file(
      open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  return file && write_or_explain(file, 0, bytes).empty();
}

std::string checksum_line(std::string_view result, uint64_t version) {
  return fmt::format("{:016x}\n", hash(result, version));
}

std::optional<std::string> read_checked(const std::string& path, uint64_t version) {
  const std::string content = content_of(path);
  std::string result = content.substr(content.find('\n') + 1);
  if (!content.starts_with(checksum_line(result, version))) return std::nullopt;
  return result;
}

// A file system's clock may not tick between two writes, but a server's version always changes.
uint64_t version_of(const InputFile& shard) {
  const uint64_t ends = shard.is_remote() && shard.stamp() ? 0 : hash_of_ends(shard);
  return hash(std::vector{shard.size, shard.modified}, mix_bits(kCacheFormat) + ends);
}

uint64_t hash_of_content(const InputFile& file) {
  constexpr int64_t kBlockBytes = 1 << 20;
  std::string block;
  uint64_t result = kCacheFormat;
  for (int64_t offset = 0; offset < file.size; offset += kBlockBytes) {
    check_interrupt();
    block.resize(std::min(kBlockBytes, file.size - offset));
    file.read_at(offset, block.data(), std::ssize(block));
    result = hash(block, result);
  }
  return result;
}

}  // namespace

uint64_t hash_of_ends(const InputFile& file) {
  const int64_t count = std::min<int64_t>(file.size, 4096);
  std::string ends(2 * count, '\0');
  file.read_at(0, ends.data(), count);
  file.read_at(file.size - count, ends.data() + count, count);
  return hash(ends, file.size);
}

ShardUnpacker decompressing(const ShardSignature& signature) {
  return [signature](const InputFile& shard, const std::function<void(std::string_view)>& write) {
    FileReader packed(shard);
    std::string head;
    int64_t size = 0;
    inflate_stream(packed, [&](std::string_view piece) {
      head += piece.substr(0, 512 - head.size());
      size += std::ssize(piece);
      if (size > kMaxUnrecognized && !signature.recognizes(head)) {
        fail<DataError>("once unpacked, {}", signature.refusal);
      }
      if (size > kAllowedAtAnyGrowth && size / kMaxGrowth > shard.size) {
        fail<DataError>(
            "its {} bytes unpack to over {} times as many, which is the limit; if that is as it "
            "should be, unpack it yourself",
            shard.size, kMaxGrowth);
      }
      write(piece);
    });
  };
}

ShardCache::ShardCache(const std::string& root, const std::string& path, const InputFile& shard)
    : root_(root),
      path_(path),
      folder_(folder_of_shard(root, path)),
      version_(version_of(shard)),
      stamp_(mix_bits(version_) + shard.stamp().value_or(0)) {}

void ShardCache::name_by_content(const InputFile& shard, std::string variant) {
  variant_ = std::move(variant);
  if (shard.is_remote() || root_.empty()) return;
  const std::string path = folder_ + "/content";
  std::optional<uint64_t> content = parse_number<uint64_t>(read_checked(path, stamp_).value_or(""));
  if (!content) {
    content = hash_of_content(shard);
    const std::string text = std::to_string(*content);
    if (make_shard_folder(root_, folder_)) write_whole(path, checksum_line(text, stamp_) + text);
  }
  version_ = stamp_ = *content;
}

bool ShardCache::is_copy_of(const InputFile& shard) const {
  return hash_of_content(shard) == version_;
}

std::string ShardCache::file_path(std::string_view ending) const {
  return fmt::format("{}/{:016x}{}{}", folder_, version_, variant_, ending);
}

std::string ShardCache::copy_path() const { return file_path(kCopyEnding); }

InputFile ShardCache::open_copy(const InputFile& shard, const ShardUnpacker& unpacker) const {
  if (root_.empty()) {
    fail<Error>("cannot unpack {}: there is no cache folder; set FEEDLINE_CACHE_DIR", path_);
  }
  if (auto copy = intact_copy()) return std::move(*copy);
  if (!make_shard_folder(root_, folder_)) refuse(system_message());
  const FolderLock lock(folder_);
  if (auto copy = intact_copy()) return std::move(*copy);
  if (lock.held()) remove_leftovers();
  return unpack(shard, unpacker);
}

std::optional<InputFile> ShardCache::intact_copy() const {
  try {
    InputFile copy(copy_path());
    const std::string stamp_path = file_path(kStampEnding);
    if (CopyStamp::read(stamp_path).copy == copy.stamp()) {
      utimensat(AT_FDCWD, stamp_path.c_str(), nullptr, 0);  // Marks it as used.
      return copy;
    }
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): there is none
  }
  return std::nullopt;
}

// Removes what killed processes have left, and this machine's older versions of the shard. Another
// machine that uses the same cache may have a shard of its own at the same path.
void ShardCache::remove_leftovers() const {
  unlink(copy_path().c_str());
  const std::vector<fs::path> files = entries_of(folder_);
  for (const fs::path& file : files) {
    if (file.extension() == kPartialEnding) unlink(file.c_str());
    if (file.extension() != kStampEnding ||
        CopyStamp::read(file).machine != CopyStamp::this_machine())
      continue;
    const bool is_current = file.stem().string().starts_with(fmt::format("{:016x}", version_));
    if (is_current && file != file_path(kStampEnding)) continue;  // It is another variant.
    for (const fs::path& other : files) {
      if (other.filename().string().starts_with(file.stem().string())) unlink(other.c_str());
    }
  }
}

void ShardCache::write_unpacked(const InputFile& shard, const ShardUnpacker& unpacker,
                                const Descriptor& out) const {
  int64_t written = 0;
  unpacker(shard, [&](std::string_view piece) {
    if (is_nearly_full(out.get())) trim_copies(root_, 0);
    if (const auto problem = write_or_explain(out, written, piece); !problem.empty())
      refuse(problem);
    written += std::ssize(piece);
  });
}

InputFile ShardCache::unpack(const InputFile& shard, const ShardUnpacker& unpacker) const {
  std::string partial = folder_ + "/XXXXXX" + kPartialEnding;
  const Descriptor out(
      mkostemps(partial.data(), std::string_view(kPartialEnding).size(), O_CLOEXEC));
  if (!out) refuse(system_message());
  try {
    write_unpacked(shard, unpacker, out);
    if (fdatasync(out.get()) != 0) refuse(system_message());
    InputFile copy(partial);
    if (rename(partial.c_str(), copy_path().c_str()) != 0) refuse(system_message());
    copy.status = copy.current_status();  // Renaming has set its ctime.
    const CopyStamp stamp{copy.stamp().value_or(0), shard.size, CopyStamp::this_machine(), path_};
    if (!write_whole(file_path(kStampEnding), stamp.text())) refuse(system_message());
    return copy;
  } catch (...) {
    unlink(partial.c_str());
    throw;
  }
}

void ShardCache::refuse(const std::string& reason) const {
  fail<Error>(
      "cannot unpack {} into {}: {}; set FEEDLINE_CACHE_DIR to another folder, or unpack it "
      "yourself",
      path_, root_, reason);
}

std::optional<ShardTable> ShardCache::load_table(const std::string& name) const {
  if (root_.empty()) return std::nullopt;
  return ShardTable::deserialize(content_of(file_path('.' + name + kTableEnding)), stamp_);
}

void ShardCache::save_table(const std::string& name, const ShardTable& table) const {
  if (!root_.empty()) save(name, table.serialize(stamp_));
}

std::optional<std::string> ShardCache::load_result(const std::string& name) const {
  if (root_.empty()) return std::nullopt;
  return read_checked(file_path('.' + name + kTableEnding), stamp_);
}

void ShardCache::save_result(const std::string& name, std::string_view result) const {
  if (!root_.empty()) save(name, checksum_line(result, stamp_).append(result));
}

// The file is written in place: concurrent writers write the same bytes, and the checksum reveals a
// torn file.
void ShardCache::save(const std::string& name, std::string_view bytes) const {
  if (!make_shard_folder(root_, folder_)) return;
  const std::string path = file_path('.' + name + kTableEnding);
  if (!write_whole(path, bytes)) unlink(path.c_str());
}

ShardCache::Usage ShardCache::usage(const std::string& root) {
  Usage usage;
  if (root.empty()) return usage;
  for (const fs::path& folder : entries_of(shards_folder(root))) {
    for (const fs::path& file : entries_of(folder)) {
      struct stat status{};
      if (stat(file.c_str(), &status) != 0) continue;
      const bool is_table = file.extension() == kTableEnding;
      (is_table ? usage.table_bytes : usage.copy_bytes) += status.st_size;
      if (is_table) ++usage.tables;
      if (file.extension() == kCopyEnding) ++usage.copies;
    }
  }
  return usage;
}

void ShardCache::clear(const std::string& root) {
  if (root.empty()) return;
  std::error_code error;
  fs::remove_all(shards_folder(root), error);
  if (error && error != std::errc::not_a_directory) {
    fail<Error>("cannot remove {}: {}", shards_folder(root), error.message());
  }
}

}  // namespace feedline
