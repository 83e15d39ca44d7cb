#include "sources/records/record_stream.h"

#include "core/args.h"
#include "core/fail.h"
#include "core/hash.h"
#include "io/path_patterns.h"
#include "io/url_patterns.h"
#include "sources/fields.h"

namespace feedline {
namespace {

constexpr size_t kHeadSamples = 1000;
constexpr size_t kFewestHeadSamples = 4;
constexpr size_t kHeadBytes = 1 << 20;
constexpr int64_t kShardsTriedForHead = 16;

InputFile open_stored(const FoundFile& file) {
  if (file.listed || !is_url(file.path)) return InputFile(file);
  const std::optional<RemoteFile> found = remote_storage().find(file.path);
  if (!found) throw DataError("cannot open the file: there is no such file");
  return InputFile(file.path, as_stored(*found));
}

}  // namespace

RecordStream::RecordStream(std::string_view owner, const std::vector<std::string>& patterns,
                           bool (*recognizes)(std::string_view), std::vector<std::string> classes)
    : owner_(owner),
      files_(name_files(owner, patterns)),
      recognizes_(recognizes),
      classes_(std::move(classes)) {
  check_classes(owner, classes_);
  // Only the names count, since anything more would take a request for each file.
  for (const FoundFile& file : files_) {
    fingerprint_ = hash(std::string_view(file.path).substr(file.path.rfind('/') + 1), fingerprint_);
  }
}

void RecordStream::read_records(
    const ShardVisit& visit, const Split& split,
    const std::function<void(const ShardCursor&, int64_t, std::string_view)>& take) const {
  const InputFile file = open_stored(files_[visit.shard]);
  check_file_size(visit.from, file.size);
  const int64_t start = std::max<int64_t>(visit.from.offset, 0);
  SequentialFile stored(file, start);
  std::optional<SequentialInflater> unpacked;
  if (start == 0) {
    const std::string_view head = stored.view(0, 512);
    if (!recognizes_(head) && is_compressed(head)) unpacked.emplace(stored);
  }
  int64_t number = start == 0 ? 0 : visit.from.number;
  split(unpacked ? static_cast<SequentialReader&>(*unpacked) : stored, start,
        [&](int64_t offset, std::string_view bytes) {
          const ShardCursor begin{number++, unpacked ? ShardCursor::kUnseekable : offset,
                                  file.size};
          if (begin.number >= visit.from.number) take(begin, offset, bytes);
        });
}

void RecordStream::read_shard(const ShardVisit& visit,
                              const std::function<void(StreamRecord)>& take) const {
  read_records(
      visit, std::bind_front(&RecordStream::split, this),
      [&](const ShardCursor& begin, int64_t offset, std::string_view bytes) {
        const bool is_seekable = begin.offset != ShardCursor::kUnseekable;
        take({begin, is_seekable ? offset + std::ssize(bytes) : begin.offset, std::ssize(bytes),
              [this, offset, own = Array::from_bytes(bytes)] { return parse(own, offset); }});
      });
}

Sample RecordStream::read_again(int64_t shard, const ShardCursor& begin, int64_t end_offset) const {
  const FoundFile& found = files_[shard];
  // The read itself checks a remote file's size, which saves a request.
  const InputFile file(found.path, found.listed.value_or(RemoteFile{begin.file_size}));
  check_file_size(begin, file.size);
  if (end_offset < begin.offset || end_offset > std::min(file.size, begin.offset + kMaxFileBytes)) {
    throw DataError("the state names a sample that the file cannot have");
  }
  const Array bytes(DType::kUint8, {end_offset - begin.offset});
  file.read_at(begin.offset, bytes.data(), bytes.size());
  return parse(bytes, begin.offset);
}

RecordStream::Head RecordStream::read_head(const Split& split) {
  struct Enough : std::exception {};
  std::optional<DataError> first_error;
  const int64_t tries = std::min(shards(), kShardsTriedForHead);
  for (int64_t i = 0; i < tries; ++i) {
    const int64_t shard = i * shards() / tries;
    Head head{files_[shard].path, {}};
    size_t total = 0;
    try {
      read_records({shard}, split, [&](const ShardCursor&, int64_t, std::string_view bytes) {
        head.samples.emplace_back(bytes);
        total += bytes.size();
        const size_t count = head.samples.size();
        if (count == kHeadSamples || (count >= kFewestHeadSamples && total >= kHeadBytes))
          throw Enough();
      });
    } catch (const Enough&) {  // NOLINT(bugprone-empty-catch): it only ends the reading
    } catch (const DataError& error) {
      if (!first_error) first_error.emplace(-1, head.path, error.reason());
    }
    if (head.samples.empty()) continue;
    if (shard == 0) first_sample_hash_ = hash(head.samples.front());
    return head;
  }
  if (first_error) throw DataError(*first_error);
  fail<ConfigError>("{}: found no samples in {}", owner_, files_.front().path);
}

std::string RecordStream::index_folder() const {
  const std::string& first = files_.front().path;
  return first.substr(0, first.rfind('/') + 1);
}

Dict RecordStream::common_spec() const {
  List paths;
  for (const FoundFile& file : files_) paths.emplace_back(file.path);
  Dict spec{{"type", std::string(owner_)}, {"paths", std::move(paths)}, {"streaming", true}};
  if (!classes_.empty()) spec.emplace_back("classes", to_list(classes_));
  return spec;
}

}  // namespace feedline
