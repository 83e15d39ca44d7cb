#include "sources/records/framing.h"

#include <bit>

#include "core/binary.h"
#include "core/fail.h"

namespace feedline {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kLengthBytes = 8;
constexpr int64_t kOverhead = kFrameStartBytes + kFrameEndBytes;

template <typename T>
void append(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Computes TFRecord's masked CRC32C.
uint32_t checksum(const char* bytes, int64_t count) {
  return std::rotr(crc32c(bytes, count), 15) + 0xa282ead8U;
}

// Returns whether these bytes are followed by their checksum.
bool is_intact(const char* bytes, int64_t count) {
  return checksum(bytes, count) == load_little_endian<uint32_t>(bytes + count);
}

}  // namespace

bool starts_with_frame(std::string_view head) {
  return std::ssize(head) >= kFrameStartBytes && is_intact(head.begin(), kLengthBytes);
}

ShardTable scan_frames(ByteReader& file) {
  ShardTable table;
  int64_t offset = 0;
  for (table.add(offset); offset < file.end(); table.add(offset)) {
    const std::string_view head = file.view(offset, kFrameStartBytes);
    const bool has_length = starts_with_frame(head);
    if (!has_length && offset == 0) throw DataError(kNotTfrecord);
    if (!has_length && std::ssize(head) == kFrameStartBytes) {
      fail<DataError>("the length of record {} at offset {} fails its checksum", table.samples(),
                      offset);
    }
    const int64_t room = file.end() - offset - kOverhead;
    if (room < 0 || std::cmp_greater(load_little_endian<uint64_t>(head.begin()), room)) {
      fail<DataError>("the file is cut off: it ends at offset {}, inside record {} at offset {}",
                      file.end(), table.samples(), offset);
    }
    offset += kOverhead + load_little_endian<int64_t>(head.begin());
    // Include the next frame's head, so that both take one read.
    const std::string_view seam =
        file.view(offset - kFrameEndBytes, kFrameEndBytes + kFrameStartBytes);
    table.checksums.push_back(load_little_endian<uint32_t>(seam.begin()));
  }
  return table;
}

void split_frames(SequentialReader& file, int64_t offset,
                  const std::function<void(int64_t, std::string_view)>& take) {
  while (true) {
    const std::string_view head = file.view(offset, kFrameStartBytes);
    if (head.empty()) return;
    const bool has_length = starts_with_frame(head);
    if (!has_length && offset == 0) throw DataError(kNotTfrecord);
    if (!has_length && std::ssize(head) == kFrameStartBytes) {
      fail<DataError>("the length of the record at offset {} fails its checksum", offset);
    }
    const uint64_t length = has_length ? load_little_endian<uint64_t>(head.begin()) : 0;
    if (length > kMaxFileBytes - kOverhead) {
      fail<DataError>("the record at offset {} has {} bytes, over the limit of {}", offset, length,
                      kMaxFileBytes);
    }
    const int64_t size = kOverhead + static_cast<int64_t>(length);
    const std::string_view frame = file.view(offset, size);
    if (std::ssize(frame) < size) {
      fail<DataError>("the file is cut off: it ends at offset {}, inside the record at offset {}",
                      file.end(), offset);
    }
    take(offset, frame);
    offset += size;
  }
}

std::string_view unframe(std::string_view frame) {
  const int64_t length = std::ssize(frame) - kOverhead;
  if (length < 0 || !starts_with_frame(frame) ||
      load_little_endian<int64_t>(frame.begin()) != length) {
    throw DataError("the file has changed since it was scanned");
  }
  if (!is_intact(frame.begin() + kFrameStartBytes, length)) {
    throw DataError("the record is damaged: it fails its checksum");
  }
  return frame.substr(kFrameStartBytes, length);
}

void append_frame(std::string_view record, std::string& file) {
  const int64_t length = std::ssize(record);
  append(length, file);
  append(checksum(reinterpret_cast<const char*>(&length), kLengthBytes), file);
  file += record;
  append(checksum(record.begin(), length), file);
}

std::string_view view_frame(ByteReader& file, int64_t offset) {
  const std::string_view head = file.view(offset, kFrameStartBytes);
  if (!starts_with_frame(head)) return head;
  return file.view(offset, kOverhead + std::min<uint64_t>(
                                           load_little_endian<uint64_t>(head.begin()), INT32_MAX));
}

}  // namespace feedline
