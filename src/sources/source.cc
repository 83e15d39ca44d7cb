#include "feedline/source.h"

#include "core/fail.h"

namespace feedline {

std::string Source::name(int64_t index) const { return fmt::format("sample {}", index); }

Value Source::cell(std::string_view column, int64_t /*index*/) const {
  fail<ConfigError>("column: there is no column \"{}\"; this source has none", column);
}

Value Source::spec() const {
  throw ConfigError(
      "spec: a source of your own has no JSON form; use a built-in source, or pickle the loader");
}

}  // namespace feedline
