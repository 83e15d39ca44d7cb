#pragma once

#include <optional>

#include "feedline/sample.h"

namespace feedline::arrow {

/// What a decoded image column of a Hugging Face dataset becomes. The rules are those of
/// `ItemReader` in python/feedline/sources/_items.py.
struct ImageColumn {
  enum class Role : uint8_t {
    kImage,
    kMask,
    kBesideImage,  ///< A mask if it has one channel, and otherwise an array.
    kArray,
  };

  Role role = Role::kImage;
  int channels = 0;  ///< Those of the feature's `mode`, or 0 for each file's own.
};

/// Decodes a file to the pixels that `datasets` gives, which are Pillow's. Returns nothing for a
/// file that is damaged, has an orientation, or is not a usual JPEG, PNG or WebP.
std::optional<Field> decode_like_datasets(const Array& file, const ImageColumn& column);

}  // namespace feedline::arrow
