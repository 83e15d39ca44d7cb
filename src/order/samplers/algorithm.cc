#include "order/samplers/algorithm.h"

#include <cmath>
#include <map>

#include "core/element.h"
#include "core/fail.h"

namespace feedline {
namespace {

auto& registry() {
  static std::map<std::string_view, SamplerFactory> factories;
  return factories;
}

// Whole numbers become integers, whatever the array's type.
Value element_value(const Array& array, int64_t index) {
  const double number = load_element(array.data(), array.dtype(), index);
  const bool whole = std::abs(number) <= 0x1p53 && number == std::floor(number);
  return whole ? Value(static_cast<int64_t>(number)) : Value(number);
}

// Converts an array of one or two axes to lists.
Value array_value(const Array& array) {
  List rows(array.shape()[0]);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    if (array.shape().size() == 1) {
      rows[row] = element_value(array, row);
      continue;
    }
    List items;
    const int64_t width = array.shape()[1];
    for (int64_t i = 0; i < width; ++i) items.push_back(element_value(array, row * width + i));
    rows[row] = std::move(items);
  }
  return rows;
}

// Adds a placeholder for each array, so that `allow` and the readers of other types see its name.
Dict with_placeholders(Dict values, const Named<Array>& arrays) {
  for (const auto& [name, array] : arrays) {
    std::erase_if(values, [&name = name](const auto& entry) { return entry.first == name; });
    values.emplace_back(name, List{"..."});
  }
  return values;
}

}  // namespace

SamplerArgs::SamplerArgs(std::string type, Dict values, Named<Array> arrays)
    : Args(std::move(type), with_placeholders(std::move(values), arrays)),
      arrays_(std::move(arrays)) {}

Value SamplerArgs::spec() const {
  Dict spec{{"type", owner()}};
  for (const auto& [name, value] : values().as_dict()) {
    if (value.is_null()) continue;
    const Array* given = array(name);
    spec.emplace_back(name, given != nullptr ? array_value(*given) : value);
  }
  return spec;
}

SamplerRegistration::SamplerRegistration(std::string_view type, SamplerFactory create) {
  registry().emplace(type, create);
}

Sampler::Sampler(std::string_view type, Dict arguments, Named<Array> arrays) {
  const auto found = registry().find(type);
  if (found == registry().end()) {
    std::vector<std::string_view> known;
    for (const auto& [name, create] : registry()) known.push_back(name);
    fail<ConfigError>("sampler: unknown type \"{}\"; {}", type, suggest(type, known));
  }
  rule_ = found->second(SamplerArgs(std::string(type), std::move(arguments), std::move(arrays)));
}

Value Sampler::spec() const { return rule_->args().spec(); }

Sampler sampler_from_spec(const Value& spec, Named<Array> arrays) {
  const std::string type = Args("sampler", spec).text("type");
  Dict arguments = spec.as_dict();
  std::erase_if(arguments, [](const auto& entry) { return entry.first == "type"; });
  return Sampler(type, std::move(arguments), std::move(arrays));
}

}  // namespace feedline
