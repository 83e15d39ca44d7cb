#include "io/inflate.h"

#define ZLIB_CONST
#include <bzlib.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <span>

#include "core/fail.h"
#include "core/threads/interrupt.h"
#include "io/file.h"

namespace feedline {

/// One compressed stream. A file may have several, one after another.
class Decompressor {
 public:
  struct Step {
    size_t taken;
    size_t given;
    bool has_ended;
    const char* problem = nullptr;
  };

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// Unpacks as much of `in` as fits into `out`.
  virtual Step step(std::string_view in, std::span<char> out) = 0;
};

namespace {

constexpr int64_t kPiece = 1 << 18;

class ZlibDecompressor final : public Decompressor {
 public:
  ZlibDecompressor() {
    constexpr int kEitherHeader = MAX_WBITS + 32;
    if (inflateInit2(&stream_, kEitherHeader) != Z_OK) throw std::bad_alloc();
  }
  ~ZlibDecompressor() override { inflateEnd(&stream_); }

  Step step(std::string_view in, std::span<char> out) override {
    stream_.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    Step step{in.size() - stream_.avail_in, out.size() - stream_.avail_out, status == Z_STREAM_END};
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      step.problem = stream_.msg != nullptr ? stream_.msg : "it needs a dictionary";
    }
    return step;
  }

 private:
  z_stream stream_{};
};

class Bzip2Decompressor final : public Decompressor {
 public:
  Bzip2Decompressor() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Decompressor() override { BZ2_bzDecompressEnd(&stream_); }

  Step step(std::string_view in, std::span<char> out) override {
    stream_.next_in = const_cast<char*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = out.data();
    stream_.avail_out = out.size();
    const int status = BZ2_bzDecompress(&stream_);
    if (status == BZ_MEM_ERROR) throw std::bad_alloc();
    return {in.size() - stream_.avail_in, out.size() - stream_.avail_out, status == BZ_STREAM_END,
            status < 0 ? "it is not valid bzip2" : nullptr};
  }

 private:
  bz_stream stream_{};
};

class XzDecompressor final : public Decompressor {
 public:
  XzDecompressor() {
    constexpr uint64_t kMaxMemory = 1 << 28;  // xz -9 needs 65 MiB.
    if (lzma_stream_decoder(&stream_, kMaxMemory, 0) != LZMA_OK) throw std::bad_alloc();
  }
  ~XzDecompressor() override { lzma_end(&stream_); }

  Step step(std::string_view in, std::span<char> out) override {
    stream_.next_in = reinterpret_cast<const uint8_t*>(in.data());
    stream_.avail_in = in.size();
    stream_.next_out = reinterpret_cast<uint8_t*>(out.data());
    stream_.avail_out = out.size();
    const lzma_ret status = lzma_code(&stream_, LZMA_RUN);
    if (status == LZMA_MEM_ERROR) throw std::bad_alloc();
    if (status == LZMA_MEMLIMIT_ERROR) {
      throw DataError("xz needs over 256 MiB for its dictionary; unpack it yourself");
    }
    const bool is_valid =
        status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR;
    return {in.size() - stream_.avail_in, out.size() - stream_.avail_out, status == LZMA_STREAM_END,
            is_valid ? nullptr : "it is not valid xz"};
  }

 private:
  lzma_stream stream_{};
};

class ZstdDecompressor final : public Decompressor {
 public:
  ZstdDecompressor() {
    if (stream_ == nullptr) throw std::bad_alloc();
  }
  ~ZstdDecompressor() override { ZSTD_freeDStream(stream_); }

  Step step(std::string_view in, std::span<char> out) override {
    ZSTD_inBuffer input{in.data(), in.size(), 0};
    ZSTD_outBuffer output{out.data(), out.size(), 0};
    const size_t status = ZSTD_decompressStream(stream_, &output, &input);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      throw DataError("zstd needs over 128 MiB for its window; unpack it with zstd -d --long=31");
    }
    return {input.pos, output.pos, status == 0,
            ZSTD_isError(status) != 0 ? ZSTD_getErrorName(status) : nullptr};
  }

 private:
  ZSTD_DStream* stream_ = ZSTD_createDStream();
};

using MakeDecompressor = std::unique_ptr<Decompressor> (*)();

template <typename Format>
std::unique_ptr<Decompressor> make_decompressor() {
  return std::make_unique<Format>();
}

// Returns null if the file starts like none of the formats.
MakeDecompressor decompressor_for(std::string_view head) {
  if (head.size() < 2) return nullptr;
  if (head.starts_with("BZh")) return make_decompressor<Bzip2Decompressor>;
  if (head.starts_with("\xfd\x37zXZ")) return make_decompressor<XzDecompressor>;
  // pzstd starts with a skippable frame, which has one of 16 marks.
  const bool is_skippable = (head[0] & 0xf0) == 0x50 && head.substr(1).starts_with("\x2a\x4d\x18");
  if (head.starts_with("\x28\xb5\x2f\xfd") || is_skippable)
    return make_decompressor<ZstdDecompressor>;
  const int first_two = static_cast<uint8_t>(head[0]) << 8 | static_cast<uint8_t>(head[1]);
  const bool is_zlib = (first_two & 0x8f20) == 0x0800 && first_two % 31 == 0;
  return first_two == 0x1f8b || is_zlib ? make_decompressor<ZlibDecompressor> : nullptr;
}

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kOtherFormats{
    {{"PK\x03\x04", "zip"}, {"\x04\x22\x4d\x18", "lz4"}, {"7z\xbc\xaf", "7-Zip"}}};

}  // namespace

bool is_compressed(std::string_view head) {
  for (const auto& [magic, name] : kOtherFormats) {
    if (head.starts_with(magic)) {
      fail<DataError>("it is packed with {}, which is not supported; unpack it, or use gzip", name);
    }
  }
  return decompressor_for(head) != nullptr;
}

Inflater::Inflater(ByteReader& packed)
    : packed_(packed),
      make_(decompressor_for(packed.view(0, kPiece))),
      piece_(std::make_unique_for_overwrite<char[]>(kPiece)) {
  if (make_ == nullptr) make_ = make_decompressor<ZlibDecompressor>;  // zlib reports the error.
  stream_ = make_();
}

Inflater::~Inflater() = default;

std::string_view Inflater::next() {
  while (stream_ || offset_ < packed_.end()) {
    check_interrupt();
    // Read only to the end of a block, so that the reader never fetches a byte twice.
    const std::string_view input = packed_.view(offset_, kPiece - offset_ % kPiece);
    if (!stream_) {  // Another stream may follow, or padding.
      const size_t zeros = std::min(input.find_first_not_of('\0'), input.size());
      offset_ += static_cast<int64_t>(zeros);
      if (zeros > 0 || input.empty()) continue;
      stream_ = make_();
    }
    const Decompressor::Step step = stream_->step(input, {piece_.get(), kPiece});
    offset_ += static_cast<int64_t>(step.taken);
    if (step.problem != nullptr) {
      fail<DataError>("the compressed data is damaged before offset {}: {}", offset_, step.problem);
    }
    if (step.has_ended) {
      stream_.reset();
    } else if (step.taken == 0 && step.given == 0) {
      fail<DataError>("the compressed data is cut off at offset {}", offset_);
    }
    if (step.given > 0) return {piece_.get(), step.given};
  }
  return "";
}

void inflate_stream(ByteReader& packed, const std::function<void(std::string_view)>& take,
                    int64_t at_most) {
  for (Inflater inflater(packed); at_most > 0;) {
    const std::string_view piece = inflater.next();
    if (piece.empty()) return;
    take(piece.substr(0, at_most));
    at_most -= std::ssize(piece);
  }
}

Array inflate_bytes(std::string_view packed) {
  // The size in a GZIP trailer cannot be trusted. A large result is therefore measured first, and
  // then decompressed a second time into an array of that size.
  constexpr int64_t kMaxKept = 1 << 24;
  MemoryReader reader(packed);
  std::string kept;
  int64_t size = 0;
  inflate_stream(reader, [&](std::string_view piece) {
    size += std::ssize(piece);
    if (size > kMaxFileBytes) fail<DataError>("it unpacks to more than {} bytes", kMaxFileBytes);
    if (size <= kMaxKept) kept += piece;
  });
  if (size <= kMaxKept) return Array::from_bytes(kept);
  Array bytes(DType::kUint8, {size});
  char* out = bytes.data<char>();
  inflate_stream(reader, [&](std::string_view piece) { out = std::ranges::copy(piece, out).out; });
  return bytes;
}

}  // namespace feedline
