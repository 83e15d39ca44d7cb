#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/array.h"

// Serializes numbers, text and arrays into one block of bytes, for another process of the same
// release to read. Large arrays come first and are aligned, so that they can be used in place.

namespace feedline {

/// Raise this whenever anything is packed differently.
inline constexpr int kPackingVersion = 4;

/// Rounds `offset` up to the next offset at which an array may start.
int64_t aligned_offset(int64_t offset);

/// Builds a block, which `Unpacker` reads.
class Packer {
 public:
  Packer() = default;
  /// Builds a block whose first bytes are `begun`. Arrays that lie within those bytes stay in
  /// place.
  explicit Packer(std::string_view begun) : begun_(begun), large_end_(std::ssize(begun)) {}

  void add_number(int64_t number);
  void add_text(std::string_view text);
  /// Adds an array. A large one is not copied, and must not change until the block is written.
  void add_array(const Array& array);

  int64_t size() const;
  /// Visits the block's contents without copying them, leaving out padding and the `begun` bytes.
  void for_each_piece(
      const std::function<void(int64_t offset, std::string_view bytes)>& visit) const;
  /// Copies everything into one array of `size()` bytes.
  Array block() const;

 private:
  std::string_view begun_;
  std::vector<std::pair<int64_t, Array>> large_;  ///< The large arrays and their offsets.
  int64_t large_end_ = 0;
  std::string small_;
};

/// Reads a block's items in the order in which they were added. Throws Error if the block is
/// malformed.
class Unpacker {
 public:
  /// Whether large arrays refer to the block's memory, or are always copied.
  enum class Arrays : uint8_t { kShared, kCopied };

  explicit Unpacker(Array block, Arrays arrays = Arrays::kShared);

  int64_t number(int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  /// Reads the number of items that follow, each of which takes at least one byte.
  int64_t count() { return number(0, std::ssize(small_)); }
  template <typename Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(number(0, static_cast<int64_t>(last)));
  }
  std::string_view text();
  /// Reads an array. Only a large one refers to the block's memory, so that keeping a label does
  /// not keep the images alive.
  Array array();

 private:
  std::string_view take(int64_t count);

  Array block_;
  Arrays arrays_;
  int64_t large_end_ = 0;
  std::string_view small_;
};

}  // namespace feedline
