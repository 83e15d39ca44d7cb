#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace feedline {

/// The registered codecs of one media type. `Codec` needs the members `name` and `extensions`.
///
/// Codecs are added during static initialization, whose order is unspecified. Everything here is
/// therefore kept sorted, so that no result depends on that order.
template <typename Codec>
class CodecRegistry {
 public:
  /// Adds `codec`, which must live as long as the program.
  void add(const Codec& codec) {
    codecs_.insert(std::ranges::upper_bound(codecs_, codec.name, {}, &Codec::name), &codec);
    for (const std::string_view extension : codec.extensions) {
      const auto at = std::ranges::lower_bound(extensions_, extension);
      if (at == extensions_.end() || *at != extension) extensions_.insert(at, extension);
    }
  }

  /// Returns the codecs, sorted by name.
  std::span<const Codec* const> codecs() const { return codecs_; }

  /// Returns the file extensions of all codecs, sorted and without duplicates.
  std::span<const std::string_view> extensions() const { return extensions_; }

  /// Returns the codecs' names for a message, as in "GIF, JPEG or PNG".
  std::string names() const {
    std::string text;
    for (const Codec* codec : codecs_) {
      if (!text.empty()) text += codec == codecs_.back() ? " or " : ", ";
      text += codec->name;
    }
    return text;
  }

 private:
  std::vector<const Codec*> codecs_;
  std::vector<std::string_view> extensions_;
};

}  // namespace feedline
