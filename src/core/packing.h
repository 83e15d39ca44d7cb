#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/array.h"

// Numbers, text and arrays as one block of bytes, for another process of the same release to read.
// Large arrays come first, aligned, so that they can be used where they lie.

namespace feedline {

/// Changes whenever anything is packed differently.
inline constexpr int kPackingVersion = 3;

/// Where an array may start.
int64_t aligned_offset(int64_t offset);

class Packer {
 public:
  Packer() = default;
  /// For a block that is to start with `begun`. The arrays within that stay where they are.
  explicit Packer(std::string_view begun) : begun_(begun), large_end_(std::ssize(begun)) {}

  void add_number(int64_t number);
  void add_text(std::string_view text);
  /// Shares a large array, which must not change until the block is written.
  void add_array(const Array& array);

  int64_t size() const;
  /// The block, less its padding and what was begun, without a copy.
  void for_each_piece(
      const std::function<void(int64_t offset, std::string_view bytes)>& visit) const;
  Array block() const;

 private:
  std::string_view begun_;
  std::vector<std::pair<int64_t, Array>> large_;  ///< With their offsets.
  int64_t large_end_ = 0;
  std::string small_;
};

/// Takes things out in the order in which they were added. Throws Error if the block is malformed.
class Unpacker {
 public:
  enum class Arrays : uint8_t { kShared, kCopied };

  explicit Unpacker(Array block, Arrays arrays = Arrays::kShared);

  int64_t number(int64_t min = INT64_MIN, int64_t max = INT64_MAX);
  /// Of things that follow, each of which takes a byte at least.
  int64_t count() { return number(0, std::ssize(small_)); }
  template <typename Enum>
  Enum choice(Enum last) {
    return static_cast<Enum>(number(0, static_cast<int64_t>(last)));
  }
  std::string_view text();
  /// Only a large one shares the block, so that to keep a label does not keep the images.
  Array array();

 private:
  std::string_view take(int64_t count);

  Array block_;
  Arrays arrays_;
  int64_t large_end_ = 0;
  std::string_view small_;
};

}  // namespace feedline
