#include "sources/registry.h"

#include <map>

#include "core/fail.h"

namespace feedline {
namespace {

auto& registry() {
  static std::map<std::string_view, SourcePtr (*)(const Args&)> openers;
  return openers;
}

}  // namespace

SourceRegistration::SourceRegistration(std::string_view type, SourcePtr (*open)(const Args&)) {
  registry().emplace(type, open);
}

SourcePtr source_from_spec(const Value& spec) {
  const std::string type = Args("source", spec).text("type");
  std::vector<std::string_view> known;
  for (const auto& [name, open] : registry()) {
    if (name == type) return open(Args(type, spec));
    known.push_back(name);
  }
  fail<ConfigError>("source: unknown type \"{}\"; {}", type, suggest(type, known));
}

}  // namespace feedline
