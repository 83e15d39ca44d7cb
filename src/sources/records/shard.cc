#include "sources/records/shard.h"

#include <sys/resource.h>

#include <cstring>

#include "core/fail.h"
#include "core/hash.h"
#include "io/inflate.h"

namespace feedline {
namespace {

// A smaller shard is scanned about as fast as its table would be found.
constexpr int64_t kSmallestWithSavedTable = 1 << 20;

constexpr const char* kShardChanged =
    "the file has changed since the source was opened, or its times were set; open it again";

std::atomic<int64_t> kept_descriptors = 0;

int64_t descriptor_budget() {
  constexpr rlim_t kMost = 512;  // Libraries that use select() fail on numbers from 1024.
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<int64_t>(std::min(limit.rlim_cur / 4, kMost));
}

// Hashes the bytes around a few sample boundaries, where keys and labels lie. A tar file's own end
// is only padding.
uint64_t hash_of_excerpts(const FileReader& file, const ShardTable& table) {
  constexpr int64_t kIntervals = 8;
  constexpr int64_t kReach = 4096;
  uint64_t result = 0;
  for (int64_t i = 0; i <= kIntervals; ++i) {
    const int64_t middle = std::min(table.offset(i * table.samples() / kIntervals), file.end());
    const int64_t begin = std::max<int64_t>(middle - kReach, 0);
    std::string bytes(std::min(middle + kReach, file.end()) - begin, '\0');
    file.copy(begin, bytes.data(), std::ssize(bytes));
    result = hash(bytes, result);
  }
  return result;
}

// Stands in for a scan, so that `hash_of_excerpts` covers the whole file.
ShardTable spaced_offsets(ByteReader& file) {
  constexpr int64_t kParts = 8;
  ShardTable table;
  for (int64_t i = 0; i <= kParts; ++i) table.add(file.end() * i / kParts);
  return table;
}

}  // namespace

Shard::Shard(const FoundFile& found, const ShardFormat& format, CopyLease& lease)
    : path_(found.path), unpacker_(decompressing(format.signature)), scan_(format.scan) {
  InputFile file(found);
  note_original(file, lease);
  const std::string result_name = format.table_name + "-remote";
  if (file.is_remote() && load_remote_scan(result_name)) {
    keep_if_remote(std::move(file));
    return;
  }

  std::optional<FileReader> reader(file);
  const std::string head(reader->view(0, 512));
  if (!format.signature.recognizes(head) && feedline::is_compressed(head)) {
    file = first_open_copy(file, lease, "");
    reader.emplace(file);
  }
  const bool saves_table = !file.is_remote() && file.size >= kSmallestWithSavedTable;
  if (auto saved = saves_table ? cache_->load_table(format.table_name) : std::nullopt) {
    table_ = std::move(*saved);
  } else {
    table_ = scan(*reader);
    table_.shrink();
    if (saves_table) cache_->save_table(format.table_name, table_);
  }
  excerpts_ = hash_of_excerpts(*reader, table_);
  if (file.is_remote()) cache_->save_result(result_name, serialize_scan());
  keep_if_remote(std::move(file));
}

Shard::Shard(const FoundFile& found, ShardTable table)
    : path_(found.path), table_(std::move(table)) {
  keep_if_remote(InputFile(found));
}

Shard::Shard(std::string path, InputFile file, CopyLease& lease, ShardUnpacker unpacker,
             const std::string& variant)
    : path_(std::move(path)), unpacker_(std::move(unpacker)), scan_(spaced_offsets) {
  note_original(file, lease);
  if (unpacker_) {
    file = first_open_copy(file, lease, variant);
  } else if (!file.is_remote()) {
    FileReader reader(file);
    table_ = scan_(reader);
    excerpts_ = hash_of_excerpts(reader, table_);
  }
  keep_if_remote(std::move(file));
}

void Shard::note_original(const InputFile& file, const CopyLease& lease) {
  if (const auto stamp = file.stamp()) stamp_ = hash(path_, *stamp);
  listed_ = file.listed();
  changes_ = std::make_unique<ChangeCheck>(file.status);
  if (!file.is_remote()) ends_ = hash_of_ends(file);
  cache_ = std::make_unique<ShardCache>(lease.root(), path_, file);
}

InputFile Shard::first_open_copy(const InputFile& original, CopyLease& lease,
                                 const std::string& variant) {
  lease.take();
  cache_->name_by_content(original, variant);
  std::optional<InputFile> copy = cache_->intact_copy();
  if (!copy) {
    lease.note_new_copy();
    copy = cache_->open_copy(original, unpacker_);
  }
  copy_path_ = cache_->copy_path();
  copy_status_ = copy->status;
  return std::move(*copy);
}

// Serializes everything that opening a remote shard reads from it.
std::string Shard::serialize_scan() const {
  const std::string excerpts(reinterpret_cast<const char*>(&excerpts_), sizeof excerpts_);
  return excerpts + table_.serialize(0);
}

bool Shard::load_remote_scan(const std::string& name) {
  const std::string saved = cache_->load_result(name).value_or("");
  if (saved.size() < sizeof excerpts_) return false;
  auto table = ShardTable::deserialize(std::string_view(saved).substr(sizeof excerpts_), 0);
  if (!table) return false;
  table_ = std::move(*table);
  std::memcpy(&excerpts_, saved.data(), sizeof excerpts_);
  return true;
}

ShardTable Shard::scan(FileReader& reader) const {
  try {
    return scan_(reader);
  } catch (const DataError& error) {
    if (!is_compressed()) throw;
    unlink(copy_path_.c_str());
    fail<DataError>("once unpacked, {}", error.reason());
  }
}

// A remote file takes no descriptor, and each request checks its version.
void Shard::keep_if_remote(InputFile file) {
  if (file.is_remote()) kept_ = new OpenFile{std::move(file)};
}

Shard::~Shard() {
  const std::unique_ptr<OpenFile> kept(kept_);
  if (kept && !kept->file.is_remote()) --kept_descriptors;
}

const InputFile& Shard::open(std::optional<InputFile>& own) const {
  if (const OpenFile* kept = kept_) return kept->file;
  own = is_compressed() ? open_copy() : InputFile(path_);
  if (++kept_descriptors <= descriptor_budget()) {
    auto fresh = std::make_unique<OpenFile>(OpenFile{std::move(*own)});
    OpenFile* none = nullptr;
    if (kept_.compare_exchange_strong(none, fresh.get())) return fresh.release()->file;
    own = std::move(fresh->file);
  }
  --kept_descriptors;
  return *own;
}

InputFile Shard::open_copy() const {
  try {
    InputFile known(copy_path_);
    if (known.status == copy_status_) return known;
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): it has been removed
  }
  if (std::optional<InputFile> copy = cache_->intact_copy()) return std::move(*copy);
  const InputFile original(path_, listed_);
  if (has_changed(original)) throw DataError(kShardChanged);
  return cache_->open_copy(original, unpacker_);
}

// Some FUSE mounts give a file another inode at each opening, so that alone proves nothing.
bool Shard::has_changed(const InputFile& original) const {
  if (original.is_remote()) return false;
  return changes_->has_changed(original, [&] { return has_same_content(original); }) ||
         (original.status.inode != changes_->original().inode && hash_of_ends(original) != ends_);
}

bool Shard::has_same_content(const InputFile& original) const {
  if (is_compressed()) return cache_->is_copy_of(original);
  try {
    FileReader reader(original);
    return scan_(reader).serialize(0) == table_.serialize(0) &&
           hash_of_excerpts(reader, table_) == excerpts_;
  } catch (const DataError&) {
    return false;
  }
}

bool Shard::is_intact(const InputFile& file) const {
  if (!cache_) return true;
  if (!is_compressed()) return !has_changed(file);
  const FileStatus now = file.current_status();
  return now.size == file.status.size && now.modified == file.status.modified;
}

void Shard::read_with(const std::function<void(const InputFile&)>& reader) const {
  const auto succeeds = [&](const InputFile& file) {
    try {
      reader(file);
    } catch (const DataError&) {
      if (is_intact(file)) throw;
      return false;
    }
    return is_intact(file);
  };
  std::optional<InputFile> own;
  const InputFile& file = open(own);
  if (succeeds(file)) return;
  if (!is_compressed()) throw DataError(kShardChanged);

  auto fresh = std::make_unique<OpenFile>(OpenFile{open_copy()});
  if (!succeeds(fresh->file)) {
    fail<Error>("cannot read {}: something keeps changing its copy {}", path_, copy_path_);
  }
  OpenFile* stale = kept_;
  if (stale != nullptr && &stale->file == &file &&
      kept_.compare_exchange_strong(stale, fresh.get())) {
    fresh.release()->replaced.reset(stale);
  }
}

Array Shard::read(int64_t begin, int64_t end) const {
  Array bytes(DType::kUint8, {end - begin});
  read_with([&](const InputFile& file) { file.read_at(begin, bytes.data(), bytes.size()); });
  return bytes;
}

Array Shard::read_sample(int64_t number) const {
  const int64_t begin = table_.offset(number);
  const int64_t end = table_.offset(number + 1);
  if (table_.checksums.empty() || is_remote()) return read(begin, end);

  // A record's own checksum shows that it is the one that was scanned, and saves a system call. A
  // copy is not checked that way, since its damage must be found here to be mended.
  Array bytes(DType::kUint8, {end - begin});
  const auto is_as_scanned = [&] {
    const uint32_t& checksum = table_.checksums[number];
    return std::memcmp(bytes.data<char>() + bytes.size() - sizeof checksum, &checksum,
                       sizeof checksum) == 0;
  };
  if (!is_compressed()) {
    try {
      std::optional<InputFile> own;
      open(own).read_at(begin, bytes.data(), bytes.size());
      if (is_as_scanned()) return bytes;
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): the read below finds the cause
    }
  }
  bytes = read(begin, end);
  if (!is_as_scanned()) throw DataError(kShardChanged);
  return bytes;
}

}  // namespace feedline
