#include "ops/branches/ray.h"

#include <algorithm>

#include "ops/branches/on.h"
#include "ops/prefix.h"

namespace feedline {
namespace {

class RayPlace final : public Place {
 public:
  explicit RayPlace(const Args& args) : spec_(args.values()) {
    constexpr int kMostWorkers = 4096;
    args.allow({"type", "workers", "max_workers", "cpus", "pool", "address", "local", "fallback",
                "timeout", "options"});
    const Value& workers = args["workers"];
    if (args.has("workers") && !(workers.is_string() && workers.as_string() == "auto") &&
        !(workers.is_int() && workers.as_int() >= 1 && workers.as_int() <= kMostWorkers)) {
      args.reject("workers", R"(from 1 to 4096, or "auto")");
    }
    if (args.has("max_workers")) args.integer("max_workers", 1, kMostWorkers);
    if (args.has("cpus")) args.integer("cpus", 1, 1024);
    for (const char* name : {"pool", "address"}) {
      if (args.has(name) && args.text(name).empty()) args.reject(name, "a name or None");
    }
    for (const char* name : {"local", "fallback"}) {
      if (args.has(name)) args.boolean(name);
    }
    if (args.has("timeout")) args.number("timeout", 0, 1e9);
    if (args.has("options") && !args["options"].is_dict()) args.reject("options", "a dict");
  }

  Value spec() const override { return spec_; }
  std::string_view name() const override { return "Ray"; }
  std::string_view why_unsupported(Requirement /*requirement*/) const override { return {}; }
  std::shared_ptr<Device> open(const GpuSettings& /*gpu*/) const override {
    throw Error("Ray was opened as a device");
  }

 private:
  Value spec_;
};

const PlaceRegistration kRegistration("Ray", [](const Args& spec) -> PlacePtr {
  return std::make_shared<RayPlace>(spec);
});

bool is_on_ray(const On* on) {
  return on != nullptr && on->place() && on->place()->name() == "Ray";
}

bool uses_gpu(const Op& op) {
  const On* on = as_on(op);
  return on != nullptr &&
         ((on->place() && on->place()->is_gpu()) || std::ranges::any_of(on->ops(), uses_gpu));
}

void refuse_ray_in(std::span<const Op> ops) {
  for (const Op& op : ops) {
    const On* on = as_on(op);
    if (is_on_ray(on)) {
      throw ConfigError(
          "On: Ray's workers read the source themselves, so On(Ray(), [...]) must come first, and "
          "only once; move the earlier steps into it");
    }
    if (on != nullptr) refuse_ray_in(on->ops());
  }
}

}  // namespace

size_t RayCut::where_smallest(const std::vector<Op>& steps) {
  const auto is_of_samples = [](const Op& op) {
    return op.implementation().scope() == Scope::kSample;
  };
  size_t cut = std::ranges::find_if_not(steps, is_of_samples) - steps.begin();
  for (size_t step = cut; step-- > 0;) {
    const Operator& op = steps[step].implementation();
    if (op.is_conversion()) {
      cut = step;
    } else if (op.name() != "RandomErasing" && op.name() != "Rename" &&
               !op.name().ends_with("Flip")) {
      break;
    }
  }
  return cut;
}

std::optional<RayCut> RayCut::find(const std::vector<Op>& ops) {
  const On* on = ops.empty() ? nullptr : as_on(ops.front());
  if (!is_on_ray(on)) {
    refuse_ray_in(ops);
    return std::nullopt;
  }
  const std::vector<Op> after(ops.begin() + 1, ops.end());
  refuse_ray_in(on->ops());
  refuse_ray_in(after);

  const Args args("Ray", on->place()->spec());
  RayCut cut{args.values(), !args.has("local") || args.boolean("local"),
             !args.has("fallback") || args.boolean("fallback")};
  cut.for_trainer = steps_of(on->ops());
  cut.steps = where_smallest(cut.for_trainer);
  cut.for_trainer.insert(cut.for_trainer.end(), after.begin(), after.end());
  const std::vector<Op> later = without_steps(steps_of(ops), cut.steps);
  cut.is_cropped_later = std::ranges::any_of(later, &Operator::crops_audio, &Op::implementation);
  cut.for_worker = first_steps(on->ops(), cut.steps);
  Dict place = cut.place.as_dict();
  place.emplace_back("uses_gpu", std::ranges::any_of(cut.for_worker, uses_gpu));
  cut.place = place;
  cut.for_worker.insert(cut.for_worker.end(), later.begin(), later.end());
  return cut;
}

}  // namespace feedline
