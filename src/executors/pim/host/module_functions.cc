#include "executors/pim/engine_table.h"
#include "executors/pim/host/self_check.h"
#include "executors/pim/module.h"

namespace feedline::pim {
namespace {

std::unique_ptr<TaskRunner> open_dpus(const RuntimeOptions& options) {
  auto runtime = std::make_unique<Runtime>(options);
  if (!options.simulate) check_against_the_cpu(*runtime);
  return runtime;
}

}  // namespace

const Module& module_functions() {
  static constexpr Module kFunctions{open_dpus, lower_sample, record, make_replay, link_seconds};
  return kFunctions;
}

}  // namespace feedline::pim
