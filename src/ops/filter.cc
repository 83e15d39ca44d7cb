#include "ops/filter.h"

#include <new>

#include "core/fail.h"
#include "ops/operator.h"
#include "ops/prefix.h"

namespace feedline {
namespace {

Args filter_arguments(std::string_view field, const MapOptions& options) {
  Dict arguments{{"fn", options.name}};
  if (!field.empty()) arguments.emplace_back("field", std::string(field));
  return {"Filter", std::move(arguments)};
}

class SampleFilter final : public Operator {
 public:
  using Predicate = std::function<bool(const Sample&, Random&)>;

  SampleFilter(Predicate keeps, std::string_view field, const MapOptions& options)
      : Operator(filter_arguments(field, options)),
        keeps_(std::move(keeps)),
        field_(field),
        is_pure_(options.pure) {
    if (!keeps_) throw ConfigError("Filter: the function is empty");
  }

  void apply(LazySample& lazy_sample, Context& context) const override {
    if (!field_.empty()) field(lazy_sample, field_);
    if (context.shapes_only) return;
    Sample sample;
    for (auto& [name, lazy] : lazy_sample) {
      if (!field_.empty() && name != field_) continue;
      // Later steps may yet decide how a file is decoded. A kept sample must come out as it would
      // without the Filter, so then a copy is computed.
      const bool is_settled = lazy.chain() ? !lazy.chain()->awaits_resampling() : !lazy.has_work();
      if (is_settled) lazy.compute_so_far(context.backend);
      LazyField copy = lazy;
      copy.compute(context.backend);
      sample.set(name, std::move(copy.field));
    }
    if (!call(sample, context.random)) throw SampleDropped();
  }

  Requirement requirement() const override { return Requirement::kValues; }
  bool is_pure() const override { return is_pure_; }

  Value spec() const override {
    throw ConfigError(
        "spec: Filter holds a function, which has no JSON form; remove it, or pickle the loader");
  }

 private:
  bool call(const Sample& sample, Random& random) const {
    try {
      return keeps_(sample, random);
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      fail<DataError>("Filter failed: {}", error.what());
    }
  }

  Predicate keeps_;
  std::string field_;
  bool is_pure_;
};

bool is_filter(const Op& op) {
  return dynamic_cast<const SampleFilter*>(&op.implementation()) != nullptr;
}

void refuse_nested_filter(const Operator& outer) {
  for (const Op& inner : outer.children()) {
    if (is_filter(inner)) {
      fail<ConfigError>("Filter: it cannot be within {}; put it directly in ops", outer.name());
    }
    refuse_nested_filter(inner.implementation());
  }
}

}  // namespace

Op Op::filter(std::function<bool(const Sample&, Random&)> keeps, std::string_view field,
              const MapOptions& options) {
  return Op(std::make_shared<SampleFilter>(std::move(keeps), field, options));
}

size_t steps_through_last_filter(const std::vector<Op>& ops) {
  for (const Op& op : ops) refuse_nested_filter(op.implementation());
  const std::vector<Op> steps = steps_of(ops);
  return steps.rend() - std::ranges::find_if(steps.rbegin(), steps.rend(), is_filter);
}

}  // namespace feedline
