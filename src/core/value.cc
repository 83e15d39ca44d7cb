#include "feedline/value.h"

#include "core/args.h"
#include "core/fail.h"

namespace feedline {
namespace {

void expect(bool holds, const char* type, const Value& value) {
  if (!holds) fail<ConfigError>("expected {}, got {}", type, brief(value));
}

}  // namespace

Value::Value(List items) : data_(std::make_shared<const List>(std::move(items))) {}
Value::Value(Dict items) : data_(std::make_shared<const Dict>(std::move(items))) {}

bool Value::as_bool() const {
  expect(is_bool(), "true or false", *this);
  return std::get<bool>(data_);
}

int64_t Value::as_int() const {
  expect(is_int(), "an integer", *this);
  return std::get<int64_t>(data_);
}

double Value::as_number() const {
  expect(is_number(), "a number", *this);
  return is_int() ? static_cast<double>(as_int()) : std::get<double>(data_);
}

const std::string& Value::as_string() const {
  expect(is_string(), "a string", *this);
  return std::get<std::string>(data_);
}

const List& Value::as_list() const {
  expect(is_list(), "a list", *this);
  return *std::get<std::shared_ptr<const List>>(data_);
}

const Dict& Value::as_dict() const {
  expect(is_dict(), "a dict", *this);
  return *std::get<std::shared_ptr<const Dict>>(data_);
}

const Value* Value::find(std::string_view key) const {
  for (const auto& [name, value] : as_dict()) {
    if (name == key) return &value;
  }
  return nullptr;
}

const Value& Value::operator[](std::string_view key) const {
  const Value* value = find(key);
  if (value == nullptr) fail<ConfigError>("\"{}\" is missing from {}", key, brief(*this));
  return *value;
}

}  // namespace feedline
