#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/hash.h"

namespace feedline {

/// Stores millions of paths or other strings in one block, at 8 bytes each beyond their text.
class StringTable {
 public:
  /// Adds one string, which is `folder` followed by `name`.
  void add(std::string_view folder, std::string_view name) {
    text_.append(folder).append(name);
    ends_.push_back(static_cast<int64_t>(text_.size()));
  }

  void shrink() {
    text_.shrink_to_fit();
    ends_.shrink_to_fit();
  }

  int64_t size() const { return static_cast<int64_t>(ends_.size()); }

  std::string_view operator[](int64_t index) const {
    const int64_t begin = index == 0 ? 0 : ends_[index - 1];
    return std::string_view(text_).substr(begin, ends_[index] - begin);
  }

  uint64_t fingerprint() const { return hash(text_, hash(ends_)); }

 private:
  std::string text_;
  std::vector<int64_t> ends_;
};

}  // namespace feedline
