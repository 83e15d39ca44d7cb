#include "plan/place.h"

#include <charconv>
#include <map>

#include "core/fail.h"

namespace feedline {
namespace {

auto& registry() {
  static std::map<std::string, PlaceReader, std::less<>> readers;
  return readers;
}

}  // namespace

void register_place(std::string_view type, PlaceReader read) { registry().emplace(type, read); }

PlacePtr place_from_spec(const Value& spec) {
  if (spec.is_string() && spec.as_string() == "cpu") return nullptr;
  if (spec.is_string() && is_gpu_name(spec.as_string())) {
    return registry().at("cuda")(Args("On", Dict{{"place", spec}}));
  }
  if (spec.is_dict() && spec.find("type") != nullptr && spec["type"].is_string()) {
    const auto found = registry().find(spec["type"].as_string());
    if (found != registry().end()) return found->second(Args(found->first, spec));
  }
  fail<ConfigError>(
      R"(On: place must be "cpu", "cuda", "cuda:1", a Processes(), a Pim() or a Ray(), got {})",
      brief(spec));
}

bool is_gpu_name(std::string_view name) { return name == "cuda" || gpu_number(name); }

std::optional<int> gpu_number(std::string_view name) {
  constexpr std::string_view kPrefix = "cuda:";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  int number = -1;
  const char* end = name.data() + name.size();
  const bool is_whole = std::from_chars(name.data() + kPrefix.size(), end, number).ptr == end;
  return is_whole && number >= 0 ? std::optional(number) : std::nullopt;
}

}  // namespace feedline
