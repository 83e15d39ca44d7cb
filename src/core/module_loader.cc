#include "core/module_loader.h"

#include <dlfcn.h>

#include <filesystem>

namespace feedline {
namespace {

std::string module_path(const char* file) {
  Dl_info engine{};
  if (dladdr(reinterpret_cast<void*>(&module_path), &engine) == 0) return file;
  const auto beside = std::filesystem::path(engine.dli_fname).replace_filename(file);
  std::error_code ignored;
  return std::filesystem::exists(beside, ignored) ? beside.string() : file;
}

}  // namespace

LoadedModule load_module(const char* file, const char* entry) {
  void* library = dlopen(module_path(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (void* found = library != nullptr ? dlsym(library, entry) : nullptr) return {.entry = found};
  const std::string error = dlerror();
  // The message starts with the path of a file that was found, or else the name that was not.
  return {.error = error, .is_missing = error.starts_with(file)};
}

}  // namespace feedline
