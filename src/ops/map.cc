#include <new>

#include "core/fail.h"
#include "feedline/op.h"
#include "ops/detection/points.h"

namespace feedline {
namespace {

class Map final : public Operator {
 public:
  Map(Op::MapFunction function, std::string_view field)
      : Operator(Args("Map", Dict{{"field", field.empty() ? Value() : std::string(field)}})),
        function_(std::move(function)),
        field_(field) {
    if (!function_) throw ConfigError("Map: the function is empty");
  }

  void apply(DraftSample& drafts, Context& context) const override {
    const bool narrowed = !field_.empty();
    const Kind kind = narrowed ? field(drafts, field_).field.kind : Kind::kImage;
    if (context.dry) {
      // A function of a label leaves the images as they were, so they can still be checked.
      if (kind == Kind::kArray) return;
      throw EndOfRehearsal();
    }

    Sample sample;
    for (auto& [name, draft] : drafts) {
      if (narrowed && name != field_) continue;
      draft.compute(context.backend);
      sample.set(name, std::move(draft.field));
    }
    call(sample, context.random);

    // A field keeps its place in the batch, stacked or listed, whatever the function did.
    DraftSample result;
    for (auto& [name, draft] : drafts) {
      if ((narrowed && name != field_) || sample.find(name) != nullptr) {
        result.set(name, std::move(draft));
      }
    }
    for (auto& [name, value] : sample) {
      if (result.find(name) == nullptr) result.set(name, {});
      result[name].field = std::move(value);
      result[name].chain.reset();
    }
    drafts = std::move(result);
    if (!narrowed) list_box_fields(drafts);
  }

  Value spec() const override {
    throw ConfigError(
        "spec: Map holds a function, which has no JSON form; remove it, or pickle the loader");
  }

 private:
  void call(Sample& sample, Random& random) const {
    try {
      function_(sample, random);
    } catch (const Error&) {
      throw;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      fail<DataError>("Map failed: {}", error.what());
    }
  }

  Op::MapFunction function_;
  std::string field_;
};

}  // namespace

Op Op::map(MapFunction function, std::string_view field) {
  return Op(std::make_shared<Map>(std::move(function), field));
}

}  // namespace feedline
