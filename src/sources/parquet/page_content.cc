#include "sources/parquet/page_content.h"

#include <fmt/format.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <new>
#include <utility>

#include "core/binary.h"
#include "sources/parquet/encodings.h"

namespace feedline::parquet {
namespace {

class PlainContent final : public PageContent {
 public:
  PlainContent(StoredPage& stored, int64_t size) : PageContent(stored, size) {}

  std::optional<CellLocation> locate_value(int64_t size) override {
    return CellLocation{stored().offset() - size, size, size};
  }

 private:
  void produce(char* out, int64_t count) override {
    if (out == nullptr) return stored().skip(count);
    for (const char* end = out + count; out < end;) {
      const std::string_view piece = stored().peek(end - out);
      out = std::ranges::copy(piece, out).out;
      stored().advance(piece);
    }
  }
};

/// A value can be decompressed from its own start, given what it copies from before there. Or it
/// can be from the start of its block, if the compressor has kept the blocks apart.
class SnappyContent final : public PageContent {
 public:
  SnappyContent(StoredPage& stored, int64_t size)
      : PageContent(stored, size),
        capacity_(std::min(size, kWindowBlocks * kSnappyBlockBytes)),
        window_(std::make_unique_for_overwrite<char[]>(capacity_)) {
    const auto stated = decode_varint([&] {
      const std::string_view byte = stored.peek(1);
      if (byte.empty()) fail_invalid();
      stored.advance(byte);
      return byte[0];
    });
    if (stated != static_cast<uint64_t>(size)) {
      page().fail_damaged("its header and its Snappy data disagree on its size");
    }
    block_ = here();
  }

  void start_value(int64_t max_history) override {
    value_ = here();
    value_block_ = block_;
    is_recording_ = true;
    max_history_ = max_history;
    history_.clear();
  }

  std::optional<CellLocation> locate_value(int64_t size) override {
    const bool has_history = std::exchange(is_recording_, false);
    const SnappyElement& first = value_.pending;
    if (size == 0 || (first.distance == 0 && first.length >= size)) {
      return CellLocation{value_.offset, size, size};
    }
    const auto from = [&](const Point& point, std::string_view history) {
      return CellLocation{point.offset, stored().offset() - point.offset, size,
                          SnappyEntry{point.pending, value_.position - point.position, history}};
    };
    // History takes memory for as long as the index lives. So unless it is tiny, it is kept only
    // where the read would otherwise be over twice the value's size.
    const CellLocation from_block = from(value_block_, "");
    const bool is_block_near = value_block_.is_independent && from_block.stored_size <= 2 * size;
    if (has_history && (std::ssize(history_) <= kTinyHistory || !is_block_near)) {
      return from(value_, history_);
    }
    return value_block_.is_independent ? std::optional(from_block) : std::nullopt;
  }

 private:
  static constexpr int64_t kWindowBlocks = 4;
  static constexpr int64_t kTinyHistory = 32;
  static constexpr int64_t kMaxTagBytes = 5;

  struct Point {
    int64_t position = 0;  ///< In the content.
    int64_t offset = 0;    ///< In the file.
    SnappyElement pending;
    /// For the start of a block: whether no copy has reached before it so far.
    bool is_independent = true;
  };

  Point here() const { return {position_, stored().offset(), pending_}; }
  char* address_of(int64_t position) const { return window_.get() + (position - window_start_); }

  // Copies from before this point need `copy_far`.
  const char* floor() const {
    return address_of(std::max(block_.position, is_recording_ ? value_.position : 0));
  }

  [[noreturn]] void fail_invalid() const {
    page().fail_damaged(fmt::format("its Snappy data is invalid at offset {}", stored().offset()));
  }

  void produce(char* out, int64_t count) override {
    for (const int64_t end = position_ + count; position_ < end;) {
      if (position_ - window_start_ == capacity_) {
        std::memcpy(window_.get(), address_of(position_ - kSnappyBlockBytes), kSnappyBlockBytes);
        window_start_ = position_ - kSnappyBlockBytes;
      }
      const int64_t block_end = block_.position + kSnappyBlockBytes;
      const char* start = address_of(position_);
      const int64_t produced = decompress_up_to(std::min(end, block_end));
      if (out != nullptr) out = std::copy_n(start, produced, out);
      if (position_ == block_end) block_ = here();
    }
  }

  // Decompresses one piece of the input into the window, and returns how many bytes it gave.
  int64_t decompress_up_to(int64_t end) {
    const std::string_view piece = stored().peek(end - position_ + kMaxTagBytes);
    std::string_view rest = piece;
    char* out = address_of(position_);
    decompress_snappy(pending_, rest, floor(), out, address_of(end),
                      [&](char* to, int64_t count, int64_t far) {
                        copy_far(to, count, far);
                        return floor();
                      });
    const int64_t produced = out - address_of(position_);
    if (produced == 0 && rest.size() == piece.size()) fail_invalid();
    stored().advance(piece.substr(0, piece.size() - rest.size()));
    position_ += produced;
    return produced;
  }

  // Copies bytes from before the start of the current block or value.
  void copy_far(char* out, int64_t count, int64_t distance) {
    const int64_t source = window_start_ + (out - window_.get()) - distance;
    if (source < 0) page().fail_damaged("its Snappy data refers to bytes before its start");
    if (distance >= kSnappyBlockBytes) page().fail_unsupported("its Snappy copies reach too far");
    std::memcpy(out, out - distance, count);
    if (source < block_.position) block_.is_independent = false;
    if (source < value_block_.position) value_block_.is_independent = false;
    if (is_recording_ && source < value_.position) {
      history_.append(out, std::min(count, value_.position - source));
      is_recording_ = std::ssize(history_) <= max_history_;
    }
  }

  void check_end() override {
    if (pending_.length > 0 || stored().left() > 0) fail_invalid();
  }

  int64_t capacity_;
  std::unique_ptr<char[]> window_;
  int64_t window_start_ = 0;
  int64_t position_ = 0;
  SnappyElement pending_;
  Point block_;
  Point value_;
  Point value_block_;  ///< The block in which the value starts.
  std::string history_;
  int64_t max_history_ = 0;
  bool is_recording_ = false;  ///< Set within a value, unless its history has grown too long.
};

/// zstd has no entry points, so its pages can be read only in order.
class ZstdContent final : public PageContent {
 public:
  ZstdContent(StoredPage& stored, int64_t size) : PageContent(stored, size) {
    constexpr int kMaxWindowLog = 26;
    if (!stream_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(stream_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
  }

  std::optional<CellLocation> locate_value(int64_t /*size*/) override { return std::nullopt; }

 private:
  void produce(char* out, int64_t count) override {
    for (int64_t done = 0; done < count;) {
      done += out != nullptr ? step(out + done, count - done)
                             : step(dropped_.data(), std::min(count - done, std::ssize(dropped_)));
    }
  }

  void check_end() override {
    while (!is_between_frames_ || stored().left() > 0) {
      if (step(dropped_.data(), 1) > 0) page().fail_damaged("it is longer than its header says");
    }
  }

  // Returns how many bytes came out.
  int64_t step(char* out, size_t room) {
    const std::string_view piece = stored().peek(INT64_MAX);
    ZSTD_inBuffer input{piece.data(), piece.size(), 0};
    ZSTD_outBuffer output{out, room, 0};
    const size_t status = ZSTD_decompressStream(stream_.get(), &output, &input);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      page().fail_unsupported("its zstd window is over 64 MiB");
    }
    if (ZSTD_isError(status) != 0) {
      page().fail_damaged(fmt::format("its zstd data is invalid: {}", ZSTD_getErrorName(status)));
    }
    if (input.pos == 0 && output.pos == 0) page().fail_damaged("its zstd data ends too early");
    stored().advance(piece.substr(0, input.pos));
    is_between_frames_ = status == 0;
    return static_cast<int64_t>(output.pos);
  }

  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream_{ZSTD_createDStream(),
                                                                     ZSTD_freeDStream};
  bool is_between_frames_ = true;
  std::array<char, 1 << 14> dropped_{};
};

}  // namespace

std::unique_ptr<PageContent> PageContent::open(StoredPage& stored, Codec codec, int64_t size) {
  if (codec == Codec::kUncompressed) return std::make_unique<PlainContent>(stored, size);
  if (codec == Codec::kSnappy) return std::make_unique<SnappyContent>(stored, size);
  if (codec == Codec::kZstd) return std::make_unique<ZstdContent>(stored, size);
  stored.header().fail_unsupported("its codec is neither Snappy nor zstd");
}

void PageContent::require(int64_t count) const {
  if (count <= left_) return;
  page().fail_damaged(fmt::format("it claims {} more bytes where only {} are left", count, left_));
}

void PageContent::read(char* out, int64_t count) {
  require(count);
  produce(out, count);
  left_ -= count;
}

Array PageContent::read_array(int64_t count) {
  require(count);
  Array bytes(DType::kUint8, {count});
  read(bytes.data<char>(), count);
  return bytes;
}

uint32_t PageContent::read_uint32() {
  std::array<char, sizeof(uint32_t)> bytes{};
  read(bytes.data(), bytes.size());
  return load_little_endian<uint32_t>(bytes.data());
}

uint64_t PageContent::read_varint() {
  const auto number = decode_varint([&] {
    char byte = 0;
    read(&byte, 1);
    return byte;
  });
  if (!number) page().fail_damaged("a number is too long");
  return *number;
}

std::string PageContent::read_string(int64_t count) {
  constexpr int64_t kMaxBytes = 1 << 24;
  require(count);
  if (count > kMaxBytes) page().fail_unsupported("it has too many values");
  std::string bytes(count, '\0');
  read(bytes.data(), count);
  return bytes;
}

void PageContent::finish() {
  skip(left_);
  check_end();
  stored_.finish();
}

}  // namespace feedline::parquet
