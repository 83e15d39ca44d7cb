#include "prepare/prepared_shard.h"

#include "core/binary.h"
#include "core/fail.h"
#include "core/rows.h"
#include "core/text.h"
#include "prepare/field_record.h"
#include "prepare/record_keys.h"
#include "prepare/unpacked_record.h"
#include "sources/records/framing.h"

namespace feedline {
namespace {

constexpr std::string_view kRemedy =
    "if that file is damaged, delete it and call prepare(), which makes it again";

}  // namespace

/// The unpacked JPEG that ends a record.
class PreparedShard::UnreadRows final : public jpeg::UnpackedStorage {
 public:
  UnreadRows(std::shared_ptr<const PreparedShard> shard, int64_t number, int64_t size)
      : shard_(std::move(shard)), number_(number), size_(size) {}

  int64_t size() const override { return size_; }

  void read(int64_t offset, std::span<uint8_t> out) const override {
    const int64_t end = shard_->frame_bytes(number_) - kFrameEndBytes;
    shard_->read_part(number_, end - size_ + offset, out);
  }

  Array read_whole() const override {
    try {
      const Array frame = shard_->read_start(number_, shard_->frame_bytes(number_));
      shard_->check_frame(number_, frame);
      return slice_rows(frame, frame.size() - kFrameEndBytes - size_, size_);
    } catch (const DataError& error) {
      shard_->refuse(number_, error.reason());
    }
  }

  void refuse(const std::string& reason) const override {
    read_whole();  // This tells damage from a shard that has been replaced.
    shard_->refuse(number_, reason);
  }

 private:
  std::shared_ptr<const PreparedShard> shard_;
  int64_t number_;
  int64_t size_;
};

PreparedShard::PreparedShard(const std::string& folder, int64_t shard, const Manifest& manifest,
                             std::shared_ptr<StorageSpeed> speed)
    : index_(folder, shard, manifest),
      records_(index_.records_file(), index_.records()),
      first_(manifest.first_of(shard)),
      steps_(manifest.steps.size()),
      speed_(std::move(speed)),
      is_checked_(index_.has_unpacked_jpegs() ? manifest.samples_in(shard) : 0) {
  if (index_.checksum() != manifest.checksums[shard]) {
    throw DataError(-1, records_.path(), "it is of another set");
  }
}

Note PreparedShard::note(int64_t number) const {
  try {
    return index_.note(number);
  } catch (const DataError& error) {
    fail<DataError>("{}; {}", error.what(), kRemedy);
  }
}

PartialSample PreparedShard::read(int64_t number) const {
  std::string error;
  try {
    const Array frame = read_checked(number);
    const std::string_view rest = as_text(frame).substr(std::min(kFrameStartBytes, frame.size()));
    const Features record(frame.size() == frame_bytes(number)
                              ? rest.substr(0, rest.size() - kFrameEndBytes)
                              : first_example(rest));
    if (record.integer(record_key::kIndex) != first_ + number) {
      throw DataError("it is another sample's");
    }
    if (!record.has(record_key::kError)) return read_sample(number, record, frame);
    error = record.string(record_key::kError);
  } catch (const DataError& cause) {
    refuse(number, cause.reason());
  }
  throw DataError(error);
}

int64_t PreparedShard::frame_bytes(int64_t number) const {
  return records_.table().offset(number + 1) - records_.table().offset(number);
}

void PreparedShard::read_part(int64_t number, int64_t offset, std::span<uint8_t> out) const {
  const Clock::time_point start = Clock::now();
  records_.read_with([&](const InputFile& file) {
    file.read_at(records_.table().offset(number) + offset, out.data(), std::ssize(out));
  });
  if (index_.has_unpacked_jpegs()) speed_->add_read(std::ssize(out), Clock::now() - start);
}

Array PreparedShard::read_start(int64_t number, int64_t bytes) const {
  Array start(DType::kUint8, {bytes});
  read_part(number, 0, {start.data<uint8_t>(), start.byte_size()});
  return start;
}

void PreparedShard::check_frame(int64_t number, const Array& frame) const {
  const std::string_view record = unframe(as_text(frame));
  if (index_.lists(number, as_text(frame))) return;
  const bool is_in_place = Features(record).integer(record_key::kIndex) == first_ + number;
  throw DataError(is_in_place ? "it is of another set" : "it is another sample's");
}

// A frame is checked whole the first time, so that no crop decides whether a sample is bad.
//
// Rows that are left unread are read by a worker thread, which must not wait for storage. So if
// storage is slow, the frame is read whole now, where the loader's read-ahead hides the wait.
Array PreparedShard::read_checked(int64_t number) const {
  const FrameHead head = index_.head(number);
  if (head.bytes > 0 && is_checked_[number] && !records_.is_remote() && !speed_->is_slow()) {
    Array bytes = read_start(number, head.bytes);
    if (crc32c(bytes.data<char>(), bytes.byte_size()) == head.checksum) return bytes;
  }
  Array frame = read_start(number, frame_bytes(number));
  check_frame(number, frame);
  if (head.bytes > 0) is_checked_[number] = true;
  return frame;
}

PartialSample PreparedShard::read_sample(int64_t number, const Features& record,
                                         const Array& frame) const {
  const auto steps = static_cast<size_t>(record.integer(record_key::kSteps));
  if (steps > steps_) throw DataError("it has been through more steps than the manifest has");
  LazySample fields = read_fields(record);
  bool may_be_unpacked = steps < steps_;
  for (auto& [name, lazy] : fields) {
    if (!lazy.is_unpacked) continue;
    const int64_t size = record.integer(record_key::kUnpackedBytes);
    const int64_t end = frame_bytes(number) - kFrameEndBytes;
    if (!std::exchange(may_be_unpacked, false) || size < 0 || size > end ||
        end - size > frame.size()) {
      throw DataError("its unpacked JPEG is not where it should be");
    }
    const int64_t begin = end - size;
    lazy.field.array = slice_rows(frame, begin, std::min(frame.size(), end) - begin);
    if (frame.size() < end) {
      lazy.storage = std::make_shared<UnreadRows>(shared_from_this(), number, size);
    }
  }
  return {std::move(fields), steps};
}

void PreparedShard::refuse(int64_t number, const std::string& reason) const {
  fail<DataError>("prepared as record {} of {}: {}; {}", number, records_.path(), reason, kRemedy);
}

}  // namespace feedline
