#include "executors/pim/module.h"

#include "core/fail.h"
#include "core/module_loader.h"
#include "executors/pim/engine_table.h"

namespace feedline::pim {
namespace {

constexpr const char* kModuleFile = "libfeedline_pim.so";

const Module& load_and_bind() {
  const LoadedModule loaded = load_module(kModuleFile, "feedline_pim_bind");
  if (loaded.is_missing) {
    fail<DeviceError>(
        "Pim: the DPU back end, {}, is missing. Install feedline again, or copy that file from the "
        "same build into the folder of feedline's library",
        kModuleFile);
  }
  if (loaded.error.starts_with("libdpu")) {
    fail<DeviceError>(
        "Pim: feedline was built with the UPMEM SDK, but cannot find its library ({}). Add the "
        "SDK's lib folder to LD_LIBRARY_PATH, or build again without UPMEM_HOME",
        loaded.error);
  }
  if (loaded.entry == nullptr) {
    fail<DeviceError>("Pim: cannot load the DPU back end ({}). Install feedline again",
                      loaded.error);
  }
  const auto bind = reinterpret_cast<decltype(&feedline_pim_bind)>(loaded.entry);
  if (const Module* functions = bind(&engine_table())) return *functions;
  fail<DeviceError>(
      "Pim: {} belongs to another build or copy of feedline. Install feedline again, and restart "
      "this program",
      kModuleFile);
}

}  // namespace

const Module& loaded_module() {
  static const Module& functions = load_and_bind();
  return functions;
}

}  // namespace feedline::pim
