#pragma once

#include <optional>
#include <string>

#include "core/element.h"
#include "core/threads/interrupt.h"
#include "order/samplers/algorithm.h"

namespace feedline {

/// Samplers store sample indices in 32 bits, which halves the memory of their tables.
using TableIndex = uint32_t;

/// Calls `visit` for each number below `count`, and regularly checks for Ctrl-C.
template <typename Visit>
void for_each_index(int64_t count, Visit visit) {
  for (int64_t i = 0; i < count; ++i) {
    if (i % (1 << 16) == 0) check_interrupt();
    visit(i);
  }
}

/// A row of one or two numbers for each sample.
class SampleValues {
 public:
  explicit SampleValues(Array array) : array_(std::move(array)) {}

  int64_t size() const { return array_.shape()[0]; }
  int64_t width() const { return array_.shape().size() == 1 ? 1 : array_.shape()[1]; }
  double at(int64_t row, int column = 0) const {
    return load_element(array_.data(), array_.dtype(), row * width() + column);
  }

 private:
  Array array_;
};

/// A sampler's argument that has a value for each sample. It holds the values themselves, or names
/// a column of the source.
class PerSample {
 public:
  enum class Holds : uint8_t {
    kAmounts,  ///< Finite numbers, none negative.
    kSizes,    ///< Amounts, or pairs of a positive height and width.
    kLabels,   ///< Finite numbers, or strings, which become numbers.
  };

  /// Throws ConfigError for bad values. `fallback` is the column to use if there is no argument.
  PerSample(const SamplerArgs& args, std::string_view name, Holds holds,
            std::string_view fallback = {});

  /// Returns the values for `source`. A sample whose cell cannot be read takes its neighbour's
  /// value. It therefore stays in the order, and fails with its batch or is replaced, as under any
  /// other sampler.
  SampleValues read(const Source& source) const;

 private:
  SampleValues read_column(const Source& source) const;
  SampleValues checked(Array array) const;
  [[noreturn]] void refuse(const std::string& got) const;

  std::string owner_;
  std::string name_;
  Holds holds_;
  std::string column_;
  std::optional<SampleValues> given_;

  class Builder;
};

}  // namespace feedline
