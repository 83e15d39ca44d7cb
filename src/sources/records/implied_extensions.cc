#include "sources/records/implied_extensions.h"

#include <array>

#include "core/text.h"

namespace feedline {
namespace {

/// How version 1 of the stored formats spells "any file of this media type".
struct StoredSpelling {
  const MediaType* type;
  std::initializer_list<std::string_view> fixed_list;
  /// The order of the first implied extensions, which a spec shows if its field has others too.
  std::initializer_list<std::string_view> implied_first;
};

// These belong to a stored format. Never change them, not even for a new codec.
const StoredSpelling kAnyImage{
    &kImageFiles,
    {"jpg", "jpeg", "jpe", "jfif", "png", "webp", "gif", "tif", "tiff", "bmp", "ppm", "pgm", "pnm"},
    {"mpo", "avif"}};
const StoredSpelling kAnyAudio{&kAudioFiles,
                               {"wav", "wave", "flac", "ogg", "oga", "opus", "mp3"},
                               {"aif", "aiff", "aifc", "au", "caf", "sph", "w64", "rf64"}};
constexpr std::array kStoredSpellings{&kAnyImage, &kAnyAudio};

void add_missing(std::span<const std::string_view> more, Extensions& extensions) {
  for (const std::string_view extension : more) {
    if (!is_one_of(extension, extensions)) extensions.emplace_back(extension);
  }
}

}  // namespace

void add_all_extensions(const MediaType& type, Extensions& extensions) {
  for (const StoredSpelling* spelling : kStoredSpellings) {
    if (spelling->type != &type) continue;
    add_missing(spelling->fixed_list, extensions);
    add_missing(spelling->implied_first, extensions);
  }
  add_missing(type.extensions(), extensions);
}

void add_implied_extensions(Extensions& extensions) {
  const auto is_listed = [&](std::string_view one) { return is_one_of(one, extensions); };
  for (const StoredSpelling* spelling : kStoredSpellings) {
    if (std::ranges::all_of(spelling->fixed_list, is_listed)) {
      add_all_extensions(*spelling->type, extensions);
    }
  }
}

Extensions without_implied_extensions(Extensions extensions) {
  for (const StoredSpelling* spelling : kStoredSpellings) {
    if (!std::ranges::is_permutation(extensions, spelling->type->extensions())) continue;
    std::erase_if(extensions,
                  [&](const std::string& one) { return !is_one_of(one, spelling->fixed_list); });
  }
  return extensions;
}

}  // namespace feedline
