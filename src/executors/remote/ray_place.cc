// Registers the place `Ray(...)`. The Python package connects its RemoteExecutor to a cluster.

#include "executors/remote/remote_executor.h"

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
  bool is_remote() const override { return true; }

 private:
  Value spec_;
};

std::shared_ptr<Executor> open_ray(const ExecutorOptions& options) {
  // The connection does not survive a fork, so a child makes all its samples itself.
  if (options.is_forked) return nullptr;
  const Args args("Ray", options.place->spec());
  return std::make_shared<RemoteExecutor>(
      options.pipeline.shared_source(),
      RemoteExecutor::Options{.local = !args.has("local") || args.boolean("local"),
                              .fallback = !args.has("fallback") || args.boolean("fallback"),
                              .has_cache = options.settings.cache.has_value()});
}

const ExecutorRegistration kRegistration({
    .name = "Ray",
    .read_place = [](const Args& spec) -> PlacePtr { return std::make_shared<RayPlace>(spec); },
    .open = open_ray,
    .order = ChainOrder::kReading,
});

}  // namespace
}  // namespace feedline
