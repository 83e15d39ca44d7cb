#include "order/samplers/per_sample.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "core/fail.h"
#include "sources/column_reader.h"

namespace feedline {

/// Collects cells into an array. The first cell decides whether they are numbers, pairs or strings.
class PerSample::Builder {
 public:
  Builder(const PerSample& argument, int64_t size) : argument_(argument), size_(size) {}

  /// Sets `row`, and gives the same value to any rows that were skipped since the last call.
  void set(int64_t row, const Value& cell) {
    if (filled_ == 0) {
      width_ = cell.is_list() ? 2 : 1;
      named_ = cell.is_string() && argument_.holds_ == Holds::kLabels;
      array_ = Array(DType::kFloat64, width_ == 1 ? Shape{size_} : Shape{size_, width_});
    }
    if (width_ == 2 && !(cell.is_list() && cell.as_list().size() == 2)) refuse(row, cell);
    for (int column = 0; column < width_; ++column) {
      const double value = number(row, width_ == 1 ? cell : cell.as_list()[column]);
      for (int64_t i = filled_; i <= row; ++i) array_.data<double>()[i * width_ + column] = value;
    }
    filled_ = row + 1;
  }

  bool empty() const { return filled_ == 0; }

  SampleValues finish() {
    auto* values = array_.data<double>();
    for (int64_t i = filled_ * width_; i < size_ * width_; ++i) values[i] = values[i - width_];
    return argument_.checked(array_);
  }

 private:
  double number(int64_t row, const Value& value) {
    if (named_ && value.is_string()) {
      return names_.try_emplace(value.as_string(), names_.size()).first->second;
    }
    if (named_ || !(value.is_number() || value.is_bool())) refuse(row, value);
    return value.is_bool() ? static_cast<double>(value.as_bool()) : value.as_number();
  }

  [[noreturn]] void refuse(int64_t row, const Value& cell) const {
    argument_.refuse(fmt::format("{} for sample {}", brief(cell), row));
  }

  const PerSample& argument_;
  int64_t size_;
  int64_t filled_ = 0;
  int width_ = 1;
  bool named_ = false;
  Array array_{DType::kFloat64, {0}};
  std::unordered_map<std::string, double> names_;
};

PerSample::PerSample(const SamplerArgs& args, std::string_view name, Holds holds,
                     std::string_view fallback)
    : owner_(args.owner()), name_(name), holds_(holds), column_(fallback) {
  const Value& value = args[name];
  if (const Array* array = args.array(name)) {
    given_ = checked(*array);
  } else if (value.is_list()) {
    const List& cells = value.as_list();
    Builder builder(*this, std::ssize(cells));
    for_each_index(std::ssize(cells), [&](int64_t i) { builder.set(i, cells[i]); });
    given_ = builder.finish();
  } else if (value.is_string()) {
    column_ = value.as_string();
  } else if (!value.is_null() || fallback.empty()) {
    args.reject(name, "a column's name, or a value for each sample");
  }
}

SampleValues PerSample::read(const Source& source) const {
  if (source.size() > std::numeric_limits<TableIndex>::max()) {
    fail<ConfigError>("{}: the source must have fewer than 2**32 samples, got {}", owner_,
                      source.size());
  }
  if (!given_) return read_column(source);
  if (given_->size() != source.size()) {
    const bool by_class = given_->size() == std::ssize(source.classes());
    fail<ConfigError>("{}: {} must have a value for each of the source's {} samples, got {}{}",
                      owner_, name_, source.size(), given_->size(),
                      by_class ? R"(; index those of the classes by source.column("label"))" : "");
  }
  return *given_;
}

SampleValues PerSample::read_column(const Source& source) const {
  Builder builder(*this, source.size());
  std::optional<DataError> first_error;
  ColumnReader reader(source, column_);
  for (int64_t i = 0; i < source.size(); ++i) {
    Value cell;
    try {
      cell = reader.next();
    } catch (const DataError& error) {
      if (!first_error) first_error.emplace(i, source.name(i), error.reason());
      continue;
    } catch (const ConfigError& error) {
      if (!builder.empty()) {
        fail<ConfigError>(
            "{}: {} lacks \"{}\", or has None there; fill it in, or leave such samples out with "
            "Subset",
            owner_, source.name(i), column_);
      }
      fail<ConfigError>("{}: give {} as a value for each sample, or name another column ({})",
                        owner_, name_, error.what());
    }
    builder.set(i, cell);
  }
  if (first_error && builder.empty()) throw DataError(*first_error);
  return builder.finish();
}

SampleValues PerSample::checked(Array array) const {
  const Shape& shape = array.shape();
  const bool pairs = holds_ == Holds::kSizes && shape.size() == 2 && shape[1] == 2;
  if (shape.size() != 1 && !pairs) refuse(fmt::format("the shape ({})", fmt::join(shape, ", ")));
  SampleValues rows(std::move(array));
  for_each_index(rows.size(), [&](int64_t row) {
    for (int column = 0; column < rows.width(); ++column) {
      const double value = rows.at(row, column);
      if (!std::isfinite(value) || (holds_ != Holds::kLabels && value < 0) ||
          (pairs && value == 0)) {
        refuse(fmt::format("{} for sample {}", value, row));
      }
    }
  });
  return rows;
}

void PerSample::refuse(const std::string& got) const {
  std::string expected = "a finite number that is not negative";
  if (holds_ == Holds::kSizes) expected += ", or a positive (height, width)";
  if (holds_ == Holds::kLabels) expected = "one label, a number or a string";
  fail<ConfigError>("{}: {} must give each sample {}, got {}", owner_, name_, expected, got);
}

}  // namespace feedline
