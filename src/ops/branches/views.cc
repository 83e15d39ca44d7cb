#include <algorithm>

#include "core/fail.h"
#include "core/hash.h"
#include "ops/branches/branching.h"
#include "ops/detection/objects.h"
#include "ops/detection/points.h"
#include "ops/image/image_operator.h"
#include "ops/step_identity.h"

namespace feedline {
namespace {

class Views final : public BranchingOperator, public StepHolder {
 public:
  Views(const Args& args, std::span<const Op> steps) : BranchingOperator(args, steps, "views") {
    if (!args["views"].is_dict() || args["views"].as_dict().empty()) {
      throw ConfigError(
          R"(Views: give a dict of lists of operators, as in {"small": [Resize(96)]})");
    }
    if (args.has("field")) fields_ = args.texts("field");
    for (const auto& [view, part] : args["views"].as_dict()) {
      std::vector<Op> ops = read_branch(part);
      for (const Op& op : ops) {
        if (op.implementation().scope() != Scope::kSample) {
          fail<ConfigError>("Views: {} works on batches; put it after Views",
                            op.implementation().name());
        }
      }
      views_.set(view, Sequence(std::move(ops), hash(view)));
    }
  }

  Requirement requirement() const override { return Requirement::kReusedResult; }

  void apply(LazySample& sample, Context& context) const override {
    for (const std::string& name : fields_) field(sample, name);
    const bool boxed = has_boxes(sample);
    const bool has_audio = sample.find("audio") != nullptr;
    LazySample inside;
    LazySample outside;
    for (auto& [name, lazy] : sample) {
      const bool is_rate =
          has_audio && fields_.empty() && name == "sample_rate";  // A view may resample.
      (is_rate || enters_views(name, lazy, boxed) ? inside : outside).set(name, std::move(lazy));
    }
    if (inside.size() == 0) {
      fail<ConfigError>("Views: the sample has no image and no decoded audio; its fields are {}",
                        outside.names());
    }
    for (auto& [name, lazy] : inside) {
      if (!context.shapes_only && !lazy.has_pixels()) lazy.compute(context.backend);
      // A view may decode the image itself.
      if (fields_.empty() && name == "image" && lazy.field.kind == Kind::kBytes) {
        check_unmoved_fields(*this, outside, {});
      }
      if (!lazy.has_pixels()) continue;
      Chain& chain = lazy.ensure_chain();
      if (fields_.empty()) check_unmoved_fields(*this, outside, chain.type().size);
      if (!context.shapes_only && !context.on_gpu) chain.compute_so_far(context.backend);
    }

    const std::string main = inside.size() == 1                ? inside.begin()->first
                             : inside.find("image") != nullptr ? "image"
                                                               : "audio";
    sample = {};
    for (const auto& [view, steps] : views_) {
      LazySample own = inside;
      for (auto& [name, lazy] : own) {
        // A Map may change an array in place. A chain makes a new one anyway.
        if (!lazy.chain() && lazy.has_numbers() && !context.shapes_only)
          lazy.field.array = lazy.field.array.clone();
      }
      steps.apply(own, context);
      for (auto& [name, lazy] : own) {
        add(sample, name == main ? view : fmt::format("{}_{}", view, name), std::move(lazy));
      }
    }
    for (auto& [name, lazy] : outside) add(sample, name, std::move(lazy));
  }

  bool is_deterministic() const override {
    return std::ranges::all_of(in_branches(), &Operator::is_deterministic, &Op::implementation);
  }

  Value identity() const override {
    Dict views = arguments()["views"].as_dict();
    for (auto& [view, part] : views) part = identities_of(read_steps(part));
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): the parent's refuses a Map
    Dict identity = Operator::spec().as_dict();
    std::ranges::find(identity, "views", &Dict::value_type::first)->second = views;
    return identity;
  }

 private:
  // Returns whether the field goes through each view. By default, those do that augmentation
  // changes. Labels and the like stay outside, and appear once.
  bool enters_views(std::string_view name, const LazyField& lazy, bool boxed) const {
    if (!fields_.empty()) return std::ranges::count(fields_, name) > 0;
    if (boxed && is_per_object(name, lazy)) return true;
    return name == "image" || (lazy.has_numbers() && lazy.field.kind != Kind::kArray);
  }

  static void add(LazySample& sample, const std::string& name, LazyField lazy) {
    if (sample.find(name) != nullptr) {
      fail<ConfigError>("Views: two fields would be called \"{}\"; give the view another name",
                        name);
    }
    sample.set(name, std::move(lazy));
  }

  std::vector<std::string> fields_;
  Named<Sequence> views_;
};

const Registration kRegistration({
    .name = "Views",
    .doc =
        "Makes several augmented versions of a sample from one decode, each with its own random "
        "draws. The image or audio field is replaced by one field for each view, with the view's "
        "name. Masks, other images, and boxes with their labels also go through each view, and "
        "come out as `<view>_<field>`. Other fields are unchanged. A later step, such as "
        "`ToTensor`, applies the same draws to all views, so put random steps inside the views.",
    .oracle = "each view's operators, run alone.",
    .parameters =
        {{"views", "Mapping[str, Sequence[Operator]]", kRequired,
          "Each view's operators, by the view's name. A view's random draws depend on its name."},
         {"field", "str | Sequence[str] | None", Value(),
          "The fields that go through each view, instead of all images and masks.", true}},
    .create = create<Views>,
    .operators_in = "views",
});

}  // namespace

Op Op::views(const Named<std::vector<Op>>& views) {
  std::vector<Op> steps;
  Dict parts;
  for (const auto& [name, ops] : views) parts.emplace_back(name, add_step_references(ops, steps));
  return Op(make_operator("Views", {{"views", parts}}, steps));
}

}  // namespace feedline
