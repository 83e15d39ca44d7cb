#include "sources/arrow/ipc_scan.h"

#include <algorithm>

#include "core/binary.h"
#include "core/fail.h"
#include "core/text.h"
#include "core/threads/interrupt.h"

// The numbers of the FlatBuffers fields are from Message.fbs, File.fbs and Schema.fbs in Arrow.

namespace feedline::arrow {
namespace {

constexpr std::string_view kFileMagic = "ARROW1";
constexpr int64_t kMaxMetadataBytes = 1 << 28;
// python/feedline/sources/_tables_reader.py gives this key to an empty batch that stands for rows
// which it could not read. The value is their number, a space and the cause.
constexpr std::string_view kDamageKey = "feedline.damage";

template <typename T>
T number_at(std::string_view bytes, int64_t offset) {
  if (offset < 0 || offset > std::ssize(bytes) - static_cast<int64_t>(sizeof(T))) {
    throw DataError("it is damaged: its metadata is malformed");
  }
  return load_little_endian<T>(&bytes[offset]);
}

/// A table of a FlatBuffer. Each access is checked.
class FlatTable {
 public:
  /// Opens the table that the offset at `pointer` leads to.
  explicit FlatTable(std::string_view bytes, int64_t pointer = 0)
      : bytes_(bytes), start_(follow(pointer)) {}

  bool has(int field) const { return position(field) != 0; }
  template <typename T>
  T number(int field) const {
    return has(field) ? number_at<T>(bytes_, position(field)) : 0;
  }
  FlatTable table(int field) const { return FlatTable(bytes_, has(field) ? position(field) : -1); }
  /// Returns the bytes of a string, or of a vector of structs.
  std::string_view vector(int field, int64_t item_bytes) const {
    if (!has(field)) return "";
    const int64_t start = follow(position(field));
    const int64_t size = number_at<uint32_t>(bytes_, start) * item_bytes;
    number_at<char>(bytes_, start + 3 + size);
    return bytes_.substr(start + 4, size);
  }
  FlatTable first_of_vector(int field) const {
    return FlatTable(bytes_, follow(position(field)) + 4);
  }

 private:
  int64_t follow(int64_t pointer) const { return pointer + number_at<uint32_t>(bytes_, pointer); }
  int64_t position(int field) const {
    const int64_t fields = start_ - number_at<int32_t>(bytes_, start_);
    const int64_t entry = 4 + 2 * int64_t{field};
    if (entry >= number_at<uint16_t>(bytes_, fields)) return 0;
    const int64_t offset = number_at<uint16_t>(bytes_, fields + entry);
    return offset != 0 ? start_ + offset : 0;
  }

  std::string_view bytes_;
  int64_t start_;
};

class IpcScan {
 public:
  IpcScan(ByteReader& file, const KeepRule& rule, RecordBatches& batches)
      : file_(file), rule_(rule), batches_(batches) {}

  bool run() {
    if (file_.view(0, kFileMagic.size()) == kFileMagic) {
      read_by_footer();
    } else {
      for (int64_t offset = 0; offset >= 0;) offset = read_message(offset);
    }
    batches_.shrink();
    return is_plain_;
  }

 private:
  std::string_view exactly(int64_t offset, int64_t count) {
    if (offset < 0 || count < 0 || offset > file_.end() - count) {
      fail<DataError>("it is cut off or damaged: it has {} bytes, but needs {} at offset {}",
                      file_.end(), count, offset);
    }
    return file_.view(offset, count);
  }

  std::string metadata_at(int64_t offset, int64_t count) {
    if (count > kMaxMetadataBytes) {
      fail<DataError>("it is damaged: it claims {} bytes of metadata at offset {}", count, offset);
    }
    return std::string(exactly(offset, count));
  }

  void read_by_footer() {
    constexpr int64_t kTailBytes = 10;
    constexpr int64_t kBlockBytes = 24;
    const std::string_view tail = exactly(file_.end() - kTailBytes, kTailBytes);
    if (!tail.ends_with(kFileMagic)) throw DataError("it is cut off: it lacks its footer");
    const int64_t size = number_at<int32_t>(tail, 0);
    const std::string bytes = metadata_at(file_.end() - kTailBytes - size, size);
    const FlatTable footer(bytes);
    read_schema(footer.table(1));
    const std::string_view blocks = footer.vector(3, kBlockBytes);
    for (int64_t block = 0; block < std::ssize(blocks); block += kBlockBytes) {
      if (read_message(number_at<int64_t>(blocks, block)) < 0) {
        throw DataError("it is damaged: its footer lists a record batch that is missing");
      }
    }
  }

  // Returns where the next message starts, or -1 after the end marker.
  int64_t read_message(int64_t offset) {
    constexpr int kSchema = 1;
    constexpr int kDictionary = 2;
    constexpr int kRecordBatch = 3;
    check_interrupt();
    if (offset == file_.end()) throw DataError("it is cut off: it lacks its end marker");
    int64_t size = number_at<int32_t>(exactly(offset, 4), 0);
    if (size == -1) size = number_at<int32_t>(exactly(offset += 4, 4), 0);  // Since Arrow 0.15.
    offset += 4;
    if (size == 0) {
      if (offset == file_.end()) return -1;
      fail<DataError>("it is damaged: there is data after its end marker, at offset {}", offset);
    }
    const std::string bytes = metadata_at(offset, size);
    const FlatTable message(bytes);
    const Buffer body{offset + size, message.number<int64_t>(3)};
    if (body.size < 0 || body.size > file_.end() - body.start) exactly(body.start, body.size);
    const int type = message.number<uint8_t>(1);
    if (type == kSchema) {
      read_schema(message.table(2));
    } else if (type == kRecordBatch) {
      if (!read_damage(message)) read_batch(message.table(2), body);
    } else if (type != kDictionary) {
      fail<DataError>("it is damaged: the message at offset {} is of no known kind", offset);
    }
    return body.start + body.size;
  }

  void read_schema(const FlatTable& schema) { is_plain_ &= schema.number<int16_t>(0) == 0; }

  bool read_damage(const FlatTable& message) {
    if (message.vector(4, 4).empty()) return false;
    const FlatTable entry = message.first_of_vector(4);
    if (entry.vector(0, 1) != kDamageKey) return false;
    const std::string_view value = entry.vector(1, 1);
    const size_t space = value.find(' ');
    batches_.add_damaged(parse_number<int64_t>(value.substr(0, space)).value_or(-1),
                         std::string(value.substr(space + 1)));
    return true;
  }

  void read_batch(const FlatTable& batch, const Buffer& body) {
    constexpr int64_t kPairBytes = 16;
    is_plain_ &= !batch.has(3);
    std::vector<Node> nodes;
    const std::string_view listed_nodes = batch.vector(1, kPairBytes);
    for (int64_t at = 0; at < std::ssize(listed_nodes); at += kPairBytes) {
      nodes.push_back(
          {number_at<int64_t>(listed_nodes, at), number_at<int64_t>(listed_nodes, at + 8)});
    }
    std::vector<Buffer> buffers;
    const std::string_view listed_buffers = batch.vector(2, kPairBytes);
    for (int64_t at = 0; at < std::ssize(listed_buffers); at += kPairBytes) {
      const auto start = number_at<int64_t>(listed_buffers, at);
      const auto size = number_at<int64_t>(listed_buffers, at + 8);
      if (start < 0 || size < 0 || start > body.size - size) {
        fail<DataError>("it is damaged: a buffer lies outside of the record batch at offset {}",
                        body.start);
      }
      buffers.push_back({body.start + start, size});
    }
    const auto rows = batch.number<int64_t>(0);
    batches_.add(rows, nodes, buffers);
    for (Buffer& buffer : batches_.last_buffers()) {
      if (is_plain_ && buffer.size > 0 && should_keep(buffer.size, rows)) {
        batches_.keep(buffer, exactly(buffer.start, buffer.size));
      }
    }
  }

  bool should_keep(int64_t size, int64_t rows) const {
    const int64_t per_row = size / (rows + 1);
    return per_row < rule_.bytes_per_row_always_kept ||
           (per_row < rule_.bytes_per_row && batches_.kept_bytes() + size <= rule_.budget);
  }

  ByteReader& file_;
  KeepRule rule_;
  RecordBatches& batches_;
  bool is_plain_ = true;
};

}  // namespace

bool scan_ipc(ByteReader& file, const KeepRule& rule, RecordBatches& batches) {
  return IpcScan(file, rule, batches).run();
}

}  // namespace feedline::arrow
