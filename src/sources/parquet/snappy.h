#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "feedline/array.h"

// Decompresses parts of a Snappy stream, which libsnappy cannot do.

namespace feedline::parquet {

/// The greatest ratio: a copy of 64 bytes takes 3.
inline constexpr int64_t kMaxSnappyRatio = 22;
/// Snappy's own compressor starts afresh after this many bytes. The format does not promise that.
inline constexpr int64_t kSnappyBlockBytes = 1 << 16;

/// A literal or a copy, or what is left of one.
struct SnappyElement {
  uint32_t length = 0;
  uint32_t distance = 0;  ///< How far back a copy reaches, or 0 for a literal.
};

/// What it takes to start decompressing in the middle of a stream.
struct SnappyEntry {
  /// The rest of the element that the entry point lies in.
  SnappyElement pending;
  /// How many bytes come out before the wanted ones.
  int64_t skip = 0;
  /// The bytes that copies take from before the entry point, in the order of their use.
  std::string_view history;
};

/// Returns `size` bytes, given the stream from the entry point on. Throws DataError unless they
/// take exactly the bytes in `stored`.
Array decompress_from(const SnappyEntry& entry, const Array& stored, int64_t size);

/// Parses the tag at the start of `in`, which must not be empty. Returns its size, or 0 if it is
/// invalid or incomplete.
inline size_t parse_snappy_tag(std::string_view in, SnappyElement& element) {
  const uint32_t tag = static_cast<uint8_t>(in[0]);
  const uint32_t type = tag & 3;
  const uint32_t upper = tag >> 2;
  const size_t extra = type == 0 ? std::max(upper, 59U) - 59 : type + (type == 3 ? 1 : 0);
  if (in.size() <= extra) return 0;
  uint32_t number = 0;
  if (in.size() > sizeof number) {
    std::memcpy(&number, in.data() + 1, sizeof number);
    number &= (uint64_t{1} << 8 * extra) - 1;
  } else {
    std::memcpy(&number, in.data() + 1, extra);
  }
  SnappyElement parsed{upper + 1, number};
  if (type == 0 && extra > 0) parsed = {number + 1, 0};
  if (type == 1) parsed = {(upper & 7) + 4, tag >> 5 << 8 | number};
  if (parsed.length == 0 || (type != 0 && parsed.distance == 0)) return 0;
  element = parsed;
  return 1 + extra;
}

/// Decompresses from `in` to `out`, and advances both. It stops at `end`, even within an element,
/// or when `in` has no further valid tag. A part of a copy that comes from before `floor` is left
/// to `copy_far(out, count, distance)`, which returns the floor from then on.
template <typename CopyFar>
void decompress_snappy(SnappyElement& pending, std::string_view& in, const char* floor, char*& out,
                       const char* end, const CopyFar& copy_far) {
  // Most elements are short, and moving a fixed size is quicker than a call of memcpy.
  constexpr size_t kShort = 16;
  // These copies can stay in registers, since no store through `to` can change them.
  SnappyElement element = pending;
  std::string_view from = in;
  char* to = out;
  while (to < end) {
    if (element.length == 0) {
      const size_t tag_size = from.empty() ? 0 : parse_snappy_tag(from, element);
      if (tag_size == 0) break;
      from.remove_prefix(tag_size);
    }
    const size_t room = end - to;
    const size_t known = to - floor;
    size_t count = std::min<size_t>(element.length, room);
    const bool is_short = count <= kShort && room >= kShort;
    if (element.distance == 0) {
      if (is_short && from.size() >= kShort) {
        std::memcpy(to, from.data(), kShort);
      } else {
        if (from.empty()) break;
        count = std::min(count, from.size());
        std::memcpy(to, from.data(), count);
      }
      from.remove_prefix(count);
    } else if (element.distance > known) {
      count = std::min(count, element.distance - known);
      floor = copy_far(to, count, element.distance);
    } else if (is_short && element.distance >= kShort) {
      std::memcpy(to, to - element.distance, kShort);
    } else {
      // A copy that overlaps itself repeats a pattern, which doubles with each step.
      for (size_t done = 0; done < count;) {
        const size_t step = std::min(count - done, done + element.distance);
        std::memcpy(to + done, to - element.distance, step);
        done += step;
      }
    }
    to += count;
    element.length -= count;
  }
  pending = element;
  in = from;
  out = to;
}

}  // namespace feedline::parquet
