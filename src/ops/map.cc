#include "ops/map.h"

#include <algorithm>
#include <new>

#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/detection/after_map.h"
#include "ops/detection/points.h"
#include "ops/detection/undeclared_annotations.h"

namespace feedline {
namespace {

// Prepared sets store these arguments, so they must include everything that distinguishes one
// function's results from another's.
Args arguments_of(std::string_view field, const MapOptions& options) {
  Dict arguments;
  if (options.pure || !options.name.empty()) arguments.emplace_back("fn", options.name);
  if (!field.empty()) arguments.emplace_back("field", std::string(field));
  if (options.rng) arguments.emplace_back("rng", true);
  if (options.pure && !options.version.empty()) arguments.emplace_back("version", options.version);
  return {"Map", std::move(arguments)};
}

class Map final : public Operator {
 public:
  Map(Op::MapFunction function, std::string_view field, const MapOptions& options)
      : Operator(arguments_of(field, options)),
        function_(std::move(function)),
        field_(field),
        options_(options) {
    if (!function_) throw ConfigError("Map: the function is empty");
  }

  void apply(LazySample& lazy_sample, Context& context) const override {
    const bool has_field = !field_.empty();
    const Kind kind = has_field ? field(lazy_sample, field_).field.kind : Kind::kImage;
    if (context.shapes_only) {
      // A function of a plain array, such as a label, leaves the images unchanged, so the later
      // steps can still be checked.
      if (kind == Kind::kArray) return;
      throw EndOfDryRun();
    }

    Named<int> stated_rates;
    for (const auto& [name, lazy] : lazy_sample) {
      if (lazy.signal.sample_rate != 0) stated_rates.set(name, stated_rate(lazy_sample, name));
    }
    const std::string stale = stale_annotation_file(lazy_sample);
    const std::optional<Size> annotated =
        has_field ? annotated_size(lazy_sample, field_) : std::nullopt;
    Sample sample;
    for (auto& [name, lazy] : lazy_sample) {
      if (has_field && name != field_) continue;
      lazy.compute(context.backend);
      sample.set(name, lazy.field);
    }
    call(sample, context.random);

    // A field stays stacked or listed in the batch, whatever the function did to it.
    LazySample result;
    for (auto& [name, lazy] : lazy_sample) {
      if ((has_field && name != field_) || sample.find(name) != nullptr) {
        result.set(name, std::move(lazy));
      }
    }
    for (auto& [name, value] : sample) {
      if (result.find(name) == nullptr)
        result.set(name, field_for(name, value, lazy_sample, sample));
      LazyField& lazy = result[name];
      replace_value(lazy, std::move(value));
      lazy.pending = {};
      lazy.signal.domain = Domain::kUnknown;
    }
    lazy_sample = std::move(result);
    refuse_stale_points(stale, lazy_sample);
    if (annotated && annotated_size(lazy_sample, field_).value_or(*annotated) != *annotated) {
      fail<ConfigError>(
          R"(Map: it changes the size of "{}", but the sample's boxes or keypoints stay; leave out )"
          "field=, and move them in the function too",
          field_);
    }
    if (!has_field) list_box_fields(lazy_sample);
    // A function that resamples audio reports the new rate by changing the sample's rate field.
    for (const auto& [name, before] : stated_rates) {
      const int now = stated_rate(lazy_sample, name);
      if (now != 0 && now != before && lazy_sample.find(name) != nullptr)
        lazy_sample[name].signal.sample_rate = now;
    }
  }

  Requirement requirement() const override { return Requirement::kValues; }
  bool is_pure() const override { return options_.pure; }
  bool is_deterministic() const override { return options_.pure && !options_.rng; }
  const MapOptions& options() const { return options_; }
  bool takes(std::string_view name) const { return field_.empty() || field_ == name; }

  Value spec() const override {
    throw ConfigError(
        "spec: Map holds a function, which has no JSON form; remove it, or pickle the loader");
  }

 private:
  // Returns the lazy field for a name that the function has added. If the function only renamed
  // boxes, keypoints or a file, they keep what was declared about them.
  LazyField field_for(const std::string& name, const Field& value, const LazySample& before,
                      const Sample& after) const {
    const bool is_points = value.kind == Kind::kBoxes || value.kind == Kind::kKeypoints;
    if (!field_.empty() || (!is_points && value.kind != Kind::kBytes)) return {};
    const LazyField* old = find_renamed(before, after, value);
    if (old == nullptr) return {};
    if (is_points) refuse_late_annotation(*this, name, *old);
    return old->field.kind == value.kind ? *old : LazyField();
  }

  void call(Sample& sample, Random& random) const {
    Random before = random;
    try {
      function_(sample, random);
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      fail<DataError>("Map failed: {}", error.what());
    }
    if (is_deterministic() && before.bits() != random.bits()) {
      fail<Error>("Map({}): it is declared pure, and draws; set MapOptions::rng", options_.name);
    }
  }

  Op::MapFunction function_;
  std::string field_;
  MapOptions options_;
};

template <typename Predicate>
const MapOptions* find_map(std::span<const Op> ops, Predicate matches) {
  for (const Op& op : ops) {
    const auto* map = dynamic_cast<const Map*>(&op.implementation());
    if (map != nullptr && matches(map->options())) return &map->options();
    if (const MapOptions* inner = find_map(op.implementation().children(), matches)) return inner;
  }
  return nullptr;
}

}  // namespace

Op Op::map(MapFunction function, std::string_view field, const MapOptions& options) {
  return Op(std::make_shared<Map>(std::move(function), field, options));
}

bool has_map(std::span<const Op> ops) {
  return find_map(ops, [](const MapOptions& /*options*/) { return true; }) != nullptr;
}

std::string why_impure(std::span<const Op> ops) {
  const MapOptions* map = find_map(ops, [](const MapOptions& options) { return !options.pure; });
  if (map == nullptr) return "";
  return fmt::format(
      "Map({}) is not declared pure, so it may give another result each time; give it pure=True "
      "if its result follows from its arguments alone",
      map->name);
}

std::string why_unversioned(std::span<const Op> ops) {
  const MapOptions* map =
      find_map(ops, [](const MapOptions& options) { return options.version.empty(); });
  if (map == nullptr) return "";
  return fmt::format(
      "a change to Map({}) would go unnoticed; give it a version=, and change that whenever its "
      "code or its data does",
      map->name);
}

bool is_map_of(const Op& step, std::string_view field) {
  const auto* map = dynamic_cast<const Map*>(&step.implementation());
  return map != nullptr && map->takes(field);
}

bool is_deterministic_if_pure(const Op& step) {
  const Operator& op = step.implementation();
  if (const auto* map = dynamic_cast<const Map*>(&op)) return !op.is_pure() && !map->options().rng;
  return op.name() == "Views" && !op.is_pure() &&
         std::ranges::all_of(op.children(), [](const Op& inner) {
           return inner.implementation().is_deterministic() || is_deterministic_if_pure(inner);
         });
}

}  // namespace feedline
