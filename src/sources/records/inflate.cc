#include "sources/records/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "core/fail.h"
#include "core/file.h"
#include "core/interrupt.h"

namespace feedline {
namespace {

constexpr int64_t kPiece = 1 << 18;
constexpr int kEitherHeader = MAX_WBITS + 32;

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kOtherFormats{
    {{"BZh", "bzip2"}, {"\xfd\x37zXZ", "xz"}, {"\x28\xb5\x2f\xfd", "zstd"}, {"PK\x03\x04", "zip"}}};

}  // namespace

bool is_compressed(std::string_view head) {
  for (const auto& [magic, name] : kOtherFormats) {
    if (head.starts_with(magic)) {
      fail<DataError>("it is packed with {}, which is not supported; unpack it, or use gzip", name);
    }
  }
  if (head.size() < 2) return false;
  const int first_two = static_cast<uint8_t>(head[0]) << 8 | static_cast<uint8_t>(head[1]);
  const bool is_zlib = (first_two & 0x8f20) == 0x0800 && first_two % 31 == 0;
  return first_two == 0x1f8b || is_zlib;
}

void inflate_stream(ByteReader& packed, const std::function<void(std::string_view)>& take) {
  z_stream stream{};
  if (inflateInit2(&stream, kEitherHeader) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> cleanup(&stream, inflateEnd);
  const auto piece = std::make_unique_for_overwrite<char[]>(kPiece);

  int status = Z_OK;
  for (int64_t offset = 0; status != Z_STREAM_END || offset < packed.end();) {
    check_interrupt();
    // To the end of a block, so that the reader need not fetch any byte twice.
    const std::string_view input = packed.view(offset, kPiece - offset % kPiece);
    if (status == Z_STREAM_END) {  // Another stream may follow, or padding.
      const size_t zeros = std::min(input.find_first_not_of('\0'), input.size());
      offset += static_cast<int64_t>(zeros);
      if (zeros > 0) continue;
      inflateReset(&stream);
    }
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(piece.get());
    stream.avail_out = kPiece;
    status = inflate(&stream, Z_NO_FLUSH);
    offset += std::ssize(input) - stream.avail_in;
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status == Z_BUF_ERROR) {
      fail<DataError>("the compressed data is cut off at offset {}", offset);
    }
    if (status != Z_OK && status != Z_STREAM_END) {
      fail<DataError>("the compressed data is damaged before offset {}: {}", offset,
                      stream.msg != nullptr ? stream.msg : "it needs a dictionary");
    }
    take({piece.get(), static_cast<size_t>(kPiece - stream.avail_out)});
  }
}

Array inflate_bytes(std::string_view packed) {
  // The size in a GZIP trailer cannot be trusted. What is too large to keep in passing is
  // measured first, and unpacked a second time.
  constexpr int64_t kMostKept = 1 << 24;
  MemoryReader reader(packed);
  std::string kept;
  int64_t size = 0;
  inflate_stream(reader, [&](std::string_view piece) {
    size += std::ssize(piece);
    if (size > kMaxFileBytes) fail<DataError>("it unpacks to more than {} bytes", kMaxFileBytes);
    if (size <= kMostKept) kept += piece;
  });
  if (size <= kMostKept) return Array::from_bytes(kept);
  Array bytes(DType::kUint8, {size});
  char* out = bytes.data<char>();
  inflate_stream(reader, [&](std::string_view piece) { out = std::ranges::copy(piece, out).out; });
  return bytes;
}

}  // namespace feedline
