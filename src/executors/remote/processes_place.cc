// Registers the place `Processes(...)`. The Python package forks the workers of its executor.

#include <algorithm>

#include "core/threads/cpu_limits.h"
#include "executors/remote/process_executor.h"
#include "pipeline/source_identity.h"

namespace feedline {
namespace {

class ProcessesPlace final : public Place {
 public:
  explicit ProcessesPlace(const Args& args) : spec_(args.values()) {
    args.allow({"type", "workers"});
    if (args.has("workers")) args.integer("workers", 1, kMaxThreads);
  }

  Value spec() const override { return spec_; }
  std::string_view name() const override { return "Processes"; }
  bool is_cpu() const override { return true; }

 private:
  Value spec_;
};

bool has_python_dataset(const Source& source) {
  return std::ranges::any_of(leaves_of(source),
                             [](const Source* leaf) { return as_user_dataset(*leaf) != nullptr; });
}

std::shared_ptr<Executor> open_processes(const ExecutorOptions& options) {
  std::optional<CachePlan> cache;
  if (options.settings.cache) cache.emplace(*options.settings.cache, options.pipeline);
  return std::make_shared<ProcessExecutor>(options.pipeline, std::move(cache),
                                           options.settings.index_file);
}

const ExecutorRegistration kRegistration({
    .name = "Processes",
    .read_place = [](const Args& spec) -> PlacePtr {
      return std::make_shared<ProcessesPlace>(spec);
    },
    .may_read = has_python_dataset,
    .open = open_processes,
});

}  // namespace
}  // namespace feedline
