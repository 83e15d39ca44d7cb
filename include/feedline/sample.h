#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "feedline/array.h"
#include "feedline/error.h"
#include "feedline/gpu_memory.h"

namespace feedline {

/// What a field holds, which decides the operators that work on it and how it is batched.
enum class Kind : uint8_t {
  kBytes,
  kText,
  kArray,
  kImage,
  kMask,
  kBoxes,
  kKeypoints,
  kAudio,
  kBytesList,  ///< Any number of byte strings, as `pack_strings` packs them.
  kTextList,
};

/// Returns whether a field of this kind holds a packed list of strings.
inline bool is_string_list(Kind kind) {
  return kind == Kind::kBytesList || kind == Kind::kTextList;
}
/// Returns whether a field of this kind holds bytes or text, alone or in a list.
inline bool holds_strings(Kind kind) {
  return kind == Kind::kBytes || kind == Kind::kText || is_string_list(kind);
}

/// The order of an image's axes.
enum class Layout : uint8_t { kHWC, kCHW };

struct InputFile;

/// One value of a sample. Bytes and UTF-8 text are one-dimensional uint8 arrays.
struct Field {
  Kind kind = Kind::kArray;
  Array array;
  Layout layout = Layout::kHWC;
  /// For an array: whether its shape varies between samples. A batch then holds it as a list.
  bool ragged = false;
  /// For an image or a mask: whether it has the same size in all samples of the source. A batch
  /// then stacks it.
  bool uniform = false;
  /// For an image file: whether the sample's annotations refer to the image as EXIF orients it.
  bool annotated_upright = false;
  /// For the engine's own use: an open file that stands in for `array`, whose bytes have not been
  /// read yet. See `Source::read_lazily`.
  std::shared_ptr<const InputFile> unread = nullptr;
  /// For an image file: whether the annotations are known to refer to the pixels as stored.
  bool annotated_as_stored = false;
  /// For an image or mask file: whether its source always presents it as EXIF orients it.
  bool always_upright = false;
  /// Whether the kind, and the format of boxes, were stated and not guessed from the field's name.
  /// A declared array or string is plain data, even if it looks like an annotation.
  bool declared = false;
  /// For keypoints: the index of the keypoint that each one becomes in a mirror image, listed once
  /// for all objects or for each object in turn. If the list is empty, the pairs are unknown and a
  /// flip must be given them. If the pointer is null, a flip swaps no keypoints.
  std::shared_ptr<const std::vector<int32_t>> mirrored = nullptr;
};

/// Packs a list of strings into one uint8 array, in which each follows its length as a uint32.
FEEDLINE_API Array pack_strings(const std::vector<std::string_view>& strings);
/// Returns the strings that `pack_strings` packed, as views of `packed`.
FEEDLINE_API std::vector<std::string_view> unpack_strings(const Array& packed);

/// A small map from names to values, which keeps the order in which they were added.
template <typename T>
class Named {
 public:
  using Entry = std::pair<std::string, T>;

  Named() = default;
  Named(std::initializer_list<Entry> entries) : entries_(entries) {}

  /// Adds `value`, or replaces the one of that name.
  void set(std::string_view name, T value) {
    if (T* existing = find(name)) {
      *existing = std::move(value);
    } else {
      entries_.emplace_back(name, std::move(value));
    }
  }
  /// Removes the value of that name, if there is one.
  void erase(std::string_view name) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
  }

  /// Returns the value of that name, or null if there is none.
  const T* find(std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.first == name) return &entry.second;
    }
    return nullptr;
  }
  T* find(std::string_view name) { return const_cast<T*>(std::as_const(*this).find(name)); }

  /// Returns the value of that name. Throws ConfigError if there is none.
  const T& operator[](std::string_view name) const {
    if (const T* value = find(name)) return *value;
    throw ConfigError("there is no field \"" + std::string(name) + "\"; the fields are " + names());
  }
  T& operator[](std::string_view name) { return const_cast<T&>(std::as_const(*this)[name]); }

  /// Returns the names, quoted and joined for a message.
  std::string names() const {
    std::string joined;
    for (const Entry& entry : entries_) {
      joined += (joined.empty() ? "\"" : ", \"") + entry.first + "\"";
    }
    return joined.empty() ? "none" : joined;
  }

  void reserve(size_t count) { entries_.reserve(count); }
  size_t size() const { return entries_.size(); }
  auto begin() { return entries_.begin(); }
  auto end() { return entries_.end(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  std::vector<Entry> entries_;
};

/// One sample: its fields by name.
using Sample = Named<Field>;

/// One field of a batch. It is stacked if the pipeline fixes its shape, and otherwise a list.
struct BatchField {
  Kind kind = Kind::kArray;
  bool stacked = false;
  Array array;               ///< The values if `stacked`. The first axis counts samples.
  std::vector<Array> items;  ///< One array for each sample, unless `stacked`.
  Layout layout = Layout::kHWC;
  /// Set for a field on a GPU. The arrays then point into this memory, which the CPU cannot read.
  std::shared_ptr<const GpuMemory> gpu = nullptr;
};

/// One batch. It has the samples' fields, and the field "index" with each sample's index in the
/// source, or -1 for a sample that only stands in for another or pads the batch.
using Batch = Named<BatchField>;

}  // namespace feedline
