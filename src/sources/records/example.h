#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

// Parses TensorFlow's Example and SequenceExample messages. Malformed ones throw DataError.

namespace feedline::example {

/// The type of a feature's values. The numbers are those of the fields of a Feature message.
enum class Type : uint8_t { kNone, kBytes, kFloat, kInt };

/// A feature, or a sequence with one feature for each of its steps. It points into the record.
struct Entry {
  std::string_view key;
  std::string_view message;
  bool is_sequence = false;
};

void for_each_entry(std::string_view record, const std::function<void(const Entry&)>& visit);

/// What an entry holds, over all its steps.
struct Contents {
  Type type = Type::kNone;
  int64_t count = 0;
  /// How many values each step has. -1 if they differ, and 0 if there are no steps.
  int64_t step_size = 0;
  std::string_view last_string;
};
Contents inspect(const Entry& entry);

/// Writes the entry's int64 or float values to `out`. `inspect` gives their count.
void copy_numbers(const Entry& entry, void* out);
std::vector<std::string_view> strings_of(const Entry& entry);

}  // namespace feedline::example
