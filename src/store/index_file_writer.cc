#include "store/index_file_writer.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <random>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/interrupt.h"
#include "store/private_files.h"

namespace feedline {
namespace {

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string link_of(const Descriptor& file) { return fmt::format("/proc/self/fd/{}", file.get()); }

}  // namespace

void check_index_destination(const std::string& path) {
  std::array<char, 8> magic{};
  if (const std::optional<InputFile> file = open_if_present(path)) {
    if (file->size == 0 || path.ends_with(fmt::format("/{}", kIndexFileName))) return;
    file->read_at(0, magic.data(), std::min<int64_t>(file->size, magic.size()));
  } else if (is_url(path) || access(path.c_str(), F_OK) != 0) {
    return;
  }
  if (magic != IndexFile::Header::kMagic) {
    fail<ConfigError>("{} exists, and is not an index file; remove it, or give another path", path);
  }
}

IndexFileWriter::IndexFileWriter(std::string path, uint32_t block_bytes)
    : path_(std::move(path)),
      temporary_path_(std::filesystem::path(path_).replace_filename(
          fmt::format("{}.{:08x}.tmp", kIndexFileName, std::random_device()()))),
      header_{.block_bytes = block_bytes} {
  // A file without a name leaves nothing behind after a kill, but not every file system has them.
  const std::string folder = std::filesystem::path(path_).replace_filename(".");
  file_ = Descriptor(open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666));
  if (file_ && access(link_of(file_).c_str(), F_OK) == 0) return;
  file_ = Descriptor(open(temporary_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_) fail<ConfigError>("cannot write {}: {}", path_, system_message());
  has_name_ = true;
}

IndexFileWriter::IndexFileWriter(InPlace file)
    : path_(std::move(file.path)),
      file_(open(path_.c_str(), O_WRONLY | O_CLOEXEC)),
      header_{.block_bytes = IndexFile::kLargestBlock} {
  if (!file_) fail<ConfigError>("cannot write {}: {}", path_, system_message());
}

IndexFileWriter::~IndexFileWriter() {
  if (has_name_) unlink(temporary_path_.c_str());
}

void IndexFileWriter::add(const IndexKey& key, std::span<const uint8_t> entry) {
  const IndexRecordHead head = IndexRecordHead::of(key, entry);
  const std::scoped_lock lock(mutex_);
  if (sizeof head + entry.size() > header_.block_bytes) return;
  if (buffer_.size() + sizeof head + entry.size() > header_.block_bytes) {
    buffer_.resize(header_.block_bytes);
    flush();
  }
  placed_.push_back({IndexFile::hash_of(key), flushed_ + buffer_.size()});
  header_.content_hash = mix_bits(header_.content_hash + head.checksum);
  buffer_.append(bytes_of(head)).append(entry.begin(), entry.end());
}

void IndexFileWriter::flush() {
  if (failure_.empty()) {
    errno = EFBIG;
    const bool fits = std::cmp_less_equal(flushed_ + buffer_.size(), largest_file_allowed());
    if (!fits || !write_at(file_, static_cast<int64_t>(flushed_), buffer_)) {
      failure_ = system_message();
    }
  }
  flushed_ += buffer_.size();
  buffer_.clear();
}

void IndexFileWriter::merge(const IndexFile& old) {
  std::ranges::sort(placed_);
  const auto sorted = std::ssize(placed_);
  for (int64_t block = 0; block < old.blocks(); ++block) {
    check_interrupt();
    old.read_block(block, [&](const IndexKey& key, std::span<const uint8_t> entry) {
      if (!std::ranges::binary_search(placed_.begin(), placed_.begin() + sorted,
                                      IndexFile::hash_of(key), {}, &Placed::hash)) {
        add(key, entry);
      }
    });
  }
}

// With the table half empty and the hashes sorted, no entry ends up far from its home slot. One
// that did would only be missed.
void IndexFileWriter::write_table() {
  std::ranges::sort(placed_);
  const auto have_one_key = [](const Placed& a, const Placed& b) { return a.hash == b.hash; };
  // NOLINTNEXTLINE(modernize-use-ranges): Clang 14 cannot compile libstdc++'s subrange
  placed_.erase(std::unique(placed_.begin(), placed_.end(), have_one_key), placed_.end());
  header_.entries = placed_.size();
  header_.home_slots = 2 * header_.entries;
  auto next = placed_.begin();
  for (uint64_t slot = 0; slot < header_.home_slots + IndexFile::kProbedSlots; ++slot) {
    uint64_t value = 0;
    if (next != placed_.end() && IndexFile::home_slot(next->hash, header_.home_slots) <= slot) {
      value = IndexFile::tag_of(next->hash) | next->offset;
      ++next;
    }
    buffer_.append(bytes_of(value));
    if (buffer_.size() >= header_.block_bytes) flush();
  }
  flush();
}

void IndexFileWriter::publish() {
  const auto check = [&](bool has_succeeded) {
    if (!has_succeeded) fail<Error>("cannot write {}: {}", path_, system_message());
  };
  check(write_at(file_, 0, bytes_of(header_)) && fsync(file_.get()) == 0);
  if (temporary_path_.empty()) return;
  check(has_name_ || linkat(AT_FDCWD, link_of(file_).c_str(), AT_FDCWD, temporary_path_.c_str(),
                            AT_SYMLINK_FOLLOW) == 0);
  has_name_ = true;
  file_ = {};
  check(rename(temporary_path_.c_str(), path_.c_str()) == 0);
  has_name_ = false;
}

int64_t IndexFileWriter::finish() {
  const std::scoped_lock lock(mutex_);
  flush();
  header_.record_bytes = flushed_ - sizeof header_;
  write_table();
  if (!failure_.empty()) fail<Error>("cannot write {}: {}", path_, failure_);
  header_.checksum = header_.expected_checksum();
  publish();
  return static_cast<int64_t>(header_.entries);
}

}  // namespace feedline
