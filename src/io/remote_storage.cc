#include "io/remote_storage.h"

#include <algorithm>
#include <cctype>

namespace feedline {
namespace {

// Never destroyed, since a worker thread may outlive the program's statics.
std::shared_ptr<RemoteStorage>& the_storage() {
  static auto* const kStorage = new std::shared_ptr<RemoteStorage>();
  return *kStorage;
}

}  // namespace

bool is_url(std::string_view path) {
  if (path.starts_with('/')) return false;  // A fast path for local samples.
  const size_t end = path.find("://");
  const auto is_of_scheme = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '+' || letter == '-' || letter == ':';
  };
  return end != std::string_view::npos && end > 0 &&
         std::ranges::all_of(path.substr(0, end), is_of_scheme);
}

void set_remote_storage(std::shared_ptr<RemoteStorage> storage) {
  the_storage() = std::move(storage);
}

RemoteStorage& remote_storage() {
  if (!the_storage()) {
    throw ConfigError("a URL can be read only from Python; copy the files, or mount them");
  }
  return *the_storage();
}

Value with_url_versions(const Value& spec) {
  if (spec.is_string() && the_storage() && is_url(spec.as_string())) {
    return the_storage()->for_spec(spec.as_string());
  }
  if (spec.is_list()) {
    List items = spec.as_list();
    for (Value& item : items) item = with_url_versions(item);
    return items;
  }
  if (!spec.is_dict()) return spec;
  Dict entries = spec.as_dict();
  for (auto& [key, item] : entries) item = with_url_versions(item);
  return entries;
}

void close_idle_connections() {
  if (the_storage()) the_storage()->close_idle_connections();
}

}  // namespace feedline
