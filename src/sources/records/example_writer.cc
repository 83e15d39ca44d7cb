#include "sources/records/example_writer.h"

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "core/fail.h"
#include "io/file.h"
#include "sources/records/example.h"

namespace feedline::example {
namespace {

// The limit leaves room for the frame and the keys.
constexpr size_t kMaxBytes = kMaxFileBytes - (1 << 20);

void check_size(size_t bytes) {
  if (bytes <= kMaxBytes) return;
  fail<DataError>("its record would have {} bytes or more, over the limit of {}", bytes, kMaxBytes);
}

// Returns the encoded size of a protobuf field with a number below 16 and `bytes` of content.
size_t field_size(size_t bytes) { return 1 + protozero::length_of_varint(bytes) + bytes; }

void begin_field(uint32_t number, size_t bytes, std::string& out) {
  out += static_cast<char>(number << 3 | 2);
  protozero::add_varint_to_buffer(&out, bytes);
}

// The sizes are computed first, so that the values are copied only once. Each value is a string or
// a packed run of numbers, and becomes one occurrence of the list's field 1.
void add(std::string_view key, Type type, std::span<const std::string_view> values,
         std::string& out) {
  size_t list = 0;
  for (const std::string_view value : values) list += field_size(value.size());
  check_size(out.size() + list);
  begin_field(1, field_size(key.size()) + field_size(field_size(list)), out);
  begin_field(1, key.size(), out);
  out += key;
  begin_field(2, field_size(list), out);
  begin_field(static_cast<uint32_t>(type), list, out);
  for (const std::string_view value : values) {
    begin_field(1, value.size(), out);
    out += value;
  }
}

void add_run(std::string_view key, Type type, std::string_view run, std::string& out) {
  add(key, type, {&run, run.empty() ? 0U : 1U}, out);
}

}  // namespace

void Writer::add_strings(std::string_view key, std::span<const std::string_view> strings) {
  add(key, Type::kBytes, strings, features_);
}

void Writer::add_integers(std::string_view key, std::span<const int64_t> numbers) {
  std::string run;
  for (const int64_t number : numbers) protozero::add_varint_to_buffer(&run, number);
  add_run(key, Type::kInt, run, features_);
}

void Writer::add_floats(std::string_view key, std::span<const float> numbers) {
  add_run(key, Type::kFloat, {reinterpret_cast<const char*>(numbers.data()), numbers.size_bytes()},
          features_);
}

std::string Writer::finish() const {
  check_size(features_.size());
  std::string message;
  begin_field(1, features_.size(), message);
  message += features_;
  return message;
}

}  // namespace feedline::example
