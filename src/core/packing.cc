#include "core/packing.h"

#include <algorithm>
#include <cstring>
#include <protozero/varint.hpp>

#include "core/memory.h"
#include "core/text.h"
#include "feedline/error.h"

namespace feedline {
namespace {

constexpr int64_t kLargeFrom = 256;
constexpr int64_t kAlwaysSharedFrom = 1 << 20;
// The block's last bytes hold the offset at which its large arrays end.
constexpr int64_t kTrailerBytes = sizeof(int64_t);

void require(bool condition) {
  if (!condition) throw Error("packed data is malformed");
}

}  // namespace

int64_t aligned_offset(int64_t offset) {
  constexpr auto kStep = static_cast<int64_t>(kAlignment);
  return (offset + kStep - 1) / kStep * kStep;
}

void Packer::add_number(int64_t number) {
  protozero::write_varint(std::back_inserter(small_), protozero::encode_zigzag64(number));
}

void Packer::add_text(std::string_view text) {
  add_number(std::ssize(text));
  small_ += text;
}

void Packer::add_array(const Array& array) {
  add_number(static_cast<int64_t>(array.dtype()));
  add_number(std::ssize(array.shape()));
  for (const int64_t side : array.shape()) add_number(side);
  const std::string_view bytes = as_text(array);
  if (std::ssize(bytes) < kLargeFrom) {
    small_ += bytes;
    return;
  }
  const uintptr_t within =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(begun_.data());
  if (within < begun_.size()) {
    add_number(static_cast<int64_t>(within));
    return;
  }
  const int64_t offset = aligned_offset(large_end_);
  add_number(offset);
  large_.emplace_back(offset, array);
  large_end_ = offset + std::ssize(bytes);
}

int64_t Packer::size() const { return large_end_ + std::ssize(small_) + kTrailerBytes; }

void Packer::for_each_piece(const std::function<void(int64_t, std::string_view)>& visit) const {
  for (const auto& [offset, array] : large_) visit(offset, as_text(array));
  visit(large_end_,
        small_ + std::string(reinterpret_cast<const char*>(&large_end_), kTrailerBytes));
}

Array Packer::block() const {
  Array block(DType::kUint8, {size()});
  char* written = std::ranges::copy(begun_, block.data<char>()).out;
  for_each_piece([&](int64_t offset, std::string_view bytes) {
    std::fill(written, block.data<char>() + offset, 0);
    written = std::ranges::copy(bytes, block.data<char>() + offset).out;
  });
  return block;
}

Unpacker::Unpacker(Array block, Arrays arrays) : block_(std::move(block)), arrays_(arrays) {
  const int64_t trailer = block_.size() - kTrailerBytes;
  require(trailer >= 0);
  std::memcpy(&large_end_, block_.data<char>() + trailer, kTrailerBytes);
  require(large_end_ >= 0 && large_end_ <= trailer);
  small_ = as_text(block_).substr(large_end_, trailer - large_end_);
}

int64_t Unpacker::number(int64_t min, int64_t max) {
  const char* next = small_.data();
  int64_t value = 0;
  try {
    value = protozero::decode_zigzag64(protozero::decode_varint(&next, next + small_.size()));
  } catch (const protozero::exception&) {
    require(false);
  }
  take(next - small_.data());
  require(value >= min && value <= max);
  return value;
}

std::string_view Unpacker::text() { return take(count()); }

Array Unpacker::array() {
  const DType dtype = choice(DType::kFloat64);
  Shape shape(count());
  auto bytes = static_cast<int64_t>(dtype_size(dtype));
  for (int64_t& side : shape) {
    side = number(0);
    require(!__builtin_mul_overflow(bytes, side, &bytes));
  }
  if (bytes < kLargeFrom) {
    const std::string_view values = take(bytes);
    Array copy(dtype, std::move(shape));
    std::ranges::copy(values, copy.data<char>());
    return copy;
  }
  const int64_t start = number(0, large_end_ - bytes);
  require(start == aligned_offset(start));
  const Array view(dtype, std::move(shape), {block_.memory(), block_.data<char>() + start});
  const bool is_large = bytes >= std::min(kAlwaysSharedFrom, block_.size() / 2);
  return is_large && arrays_ == Arrays::kShared ? view : view.clone();
}

std::string_view Unpacker::take(int64_t count) {
  require(count <= std::ssize(small_));
  const std::string_view taken = small_.substr(0, count);
  small_.remove_prefix(count);
  return taken;
}

}  // namespace feedline
