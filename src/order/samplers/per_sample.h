#pragma once

#include <optional>
#include <string>

#include "core/element.h"
#include "core/threads/interrupt.h"
#include "order/samplers/algorithm.h"

namespace feedline {

/// The samplers' tables number samples in 32 bits, which halves their memory.
using TableIndex = uint32_t;

/// Calls `visit` for each number below `count`, and answers Ctrl-C meanwhile.
template <typename Visit>
void for_each_index(int64_t count, Visit visit) {
  for (int64_t i = 0; i < count; ++i) {
    if (i % (1 << 16) == 0) check_interrupt();
    visit(i);
  }
}

/// A row of one or two numbers for each sample.
class Rows {
 public:
  explicit Rows(Array array) : array_(std::move(array)) {}

  int64_t size() const { return array_.shape()[0]; }
  int64_t width() const { return array_.shape().size() == 1 ? 1 : array_.shape()[1]; }
  double at(int64_t row, int column = 0) const {
    return load_element(array_.data(), array_.dtype(), row * width() + column);
  }

 private:
  Array array_;
};

/// An argument with a value for each sample: the values themselves, or a column of the source.
class PerSample {
 public:
  enum class Holds : uint8_t {
    kAmounts,  ///< Finite numbers, none negative.
    kSizes,    ///< Those, or pairs of a positive height and width.
    kLabels,   ///< Finite numbers, or strings, which become numbers.
  };

  /// Throws ConfigError for bad values. `fallback` is the column to use if there is no argument.
  PerSample(const SamplerArgs& args, std::string_view name, Holds holds,
            std::string_view fallback = {});

  /// A sample whose cell cannot be read takes its neighbour's. So it stays in the order, and fails
  /// with its batch or is replaced, as under any other sampler.
  Rows read(const Source& source) const;

 private:
  Rows read_column(const Source& source) const;
  Rows checked(Array array) const;
  [[noreturn]] void refuse(const std::string& got) const;

  std::string owner_;
  std::string name_;
  Holds holds_;
  std::string column_;
  std::optional<Rows> given_;

  class Builder;
};

}  // namespace feedline
