#pragma once

#include <string_view>

#include "io/sequential_reader.h"

namespace feedline::fuzz {

/// Gives out bytes in small pieces, so that even a short input makes the reader move its buffer.
class SequentialBytes final : public SequentialReader {
 public:
  explicit SequentialBytes(std::string_view bytes) : SequentialReader(0), bytes_(bytes) {}

 private:
  bool fill(int64_t /*missing*/) override {
    const std::string_view piece = bytes_.substr(filled(), 300);
    if (piece.empty()) return false;
    grow(std::ssize(piece), [&](char* out) { piece.copy(out, piece.size()); });
    return true;
  }

  std::string_view bytes_;
};

}  // namespace feedline::fuzz
