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
  kBytesList,  ///< Any number of byte strings; see `pack_strings`.
  kTextList,
};

inline bool is_string_list(Kind kind) {
  return kind == Kind::kBytesList || kind == Kind::kTextList;
}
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
  /// For an array: its shape varies between samples, so a batch lists it.
  bool ragged = false;
  /// For an image or a mask: all of the source's have one size, so a batch stacks it.
  bool uniform = false;
  /// For an image's file: the sample's annotations are of the image as EXIF turns it.
  bool annotated_upright = false;
  /// For the engine's use: a file that stands for the bytes. See `Source::read_lazily`.
  std::shared_ptr<const InputFile> unread = nullptr;
  /// For an image's file: the sample's annotations are known to be of the pixels as stored.
  bool annotated_as_stored = false;
  /// For an image's or a mask's file: its source always shows it as EXIF turns it.
  bool always_upright = false;
  /// Its kind, and the format of boxes, were stated and not taken from its name. An array or a
  /// string that is declared is plain data, whatever it looks like.
  bool declared = false;
  /// For keypoints: the number of the one that each becomes in a mirror, once for all objects or
  /// for each in turn. If it is empty, a flip must be told. If it is null, a flip swaps none.
  std::shared_ptr<const std::vector<int32_t>> mirrored = nullptr;
};

/// A list of strings as one uint8 array: each after its length, which is a uint32.
FEEDLINE_API Array pack_strings(const std::vector<std::string_view>& strings);
/// The strings again, as views of `packed`.
FEEDLINE_API std::vector<std::string_view> unpack_strings(const Array& packed);

/// Values by name, in the order in which they were added.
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
  void erase(std::string_view name) {
    std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
  }

  /// Null if there is no such field.
  const T* find(std::string_view name) const {
    for (const Entry& entry : entries_) {
      if (entry.first == name) return &entry.second;
    }
    return nullptr;
  }
  T* find(std::string_view name) { return const_cast<T*>(std::as_const(*this).find(name)); }

  /// Throws ConfigError if there is no such field.
  const T& operator[](std::string_view name) const {
    if (const T* value = find(name)) return *value;
    throw ConfigError("there is no field \"" + std::string(name) + "\"; the fields are " + names());
  }
  T& operator[](std::string_view name) { return const_cast<T&>(std::as_const(*this)[name]); }

  /// The names, quoted and joined for a message.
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

using Sample = Named<Field>;

/// One field of a batch: stacked where the pipeline fixes its shape, and otherwise a list.
struct BatchField {
  Kind kind = Kind::kArray;
  bool stacked = false;
  Array array;               ///< If stacked. The first axis counts samples.
  std::vector<Array> items;  ///< If not.
  Layout layout = Layout::kHWC;
  /// If set, the arrays point into this, which the CPU cannot read.
  std::shared_ptr<const GpuMemory> gpu = nullptr;
};

/// The samples' fields, and "index": their numbers in the source, or -1 for a stand-in.
using Batch = Named<BatchField>;

}  // namespace feedline
