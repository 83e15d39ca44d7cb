#pragma once

#include <chrono>
#include <exception>
#include <string>
#include <variant>
#include <vector>

#include "feedline/source.h"

namespace feedline {

/// Reads a column's cells in order. If they turn out to wait for storage, it fetches many in
/// parallel.
class ColumnReader {
 public:
  /// `source` must outlive the reader.
  ColumnReader(const Source& source, std::string column)
      : source_(source), column_(std::move(column)), may_wait_(source.reads_storage()) {}

  /// Returns or throws what `Source::cell` does for the next sample, from 0 on.
  Value next();

 private:
  using Clock = std::chrono::steady_clock;

  bool is_slow() const;
  void fetch_ahead();

  const Source& source_;
  std::string column_;
  bool may_wait_;
  Clock::time_point start_ = Clock::now();
  int64_t next_ = 0;
  std::vector<std::variant<Value, std::exception_ptr>> ahead_;
  int64_t first_ahead_ = 0;
};

}  // namespace feedline
