// Converts JSON text to Value and back. The JSON library is slow to compile, so only this file
// includes it.

#include <nlohmann/json.hpp>

#include "core/args.h"
#include "core/fail.h"

namespace feedline {
namespace {

using Json = nlohmann::ordered_json;

Value from_library(const Json& json, int depth) {
  if (depth > kMaxNesting) fail<ConfigError>("JSON is nested more than {} deep", kMaxNesting);
  if (json.is_boolean()) return json.get<bool>();
  if (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX) return json.get<double>();
  if (json.is_number_integer()) return json.get<int64_t>();
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return json.get<std::string>();
  if (json.is_array()) {
    List items;
    for (const Json& item : json) items.push_back(from_library(item, depth + 1));
    return items;
  }
  if (json.is_object()) {
    Dict items;
    for (const auto& item : json.items()) {
      items.emplace_back(item.key(), from_library(item.value(), depth + 1));
    }
    return items;
  }
  return {};
}

Json to_library(const Value& value) {
  if (value.is_bool()) return value.as_bool();
  if (value.is_int()) return value.as_int();
  if (value.is_number()) return value.as_number();
  if (value.is_string()) return value.as_string();
  Json json;
  if (value.is_list()) {
    json = Json::array();
    for (const Value& item : value.as_list()) json.push_back(to_library(item));
  } else if (value.is_dict()) {
    json = Json::object();
    for (const auto& [key, item] : value.as_dict()) json[key] = to_library(item);
  }
  return json;
}

}  // namespace

Value Value::parse(std::string_view json) {
  try {
    return from_library(Json::parse(json), 0);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail<ConfigError>("not valid JSON: {}", message.substr(message.find("] ") + 2));
  }
}

std::string Value::to_json() const {
  return to_library(*this).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace feedline
