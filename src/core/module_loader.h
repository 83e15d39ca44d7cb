#pragma once

#include <string>

namespace feedline {

/// The result of loading a module: a library of feedline's own that only some processes need.
struct LoadedModule {
  /// The address of the module's entry function, or null if it could not be loaded.
  void* entry = nullptr;
  /// If `entry` is null, the dynamic linker's message.
  std::string error = {};
  /// Whether the module's file was not found, as opposed to a library that it needs.
  bool is_missing = false;
};

/// Loads the module `file` and finds the function `entry` in it. It looks beside the library or
/// program that holds the engine, and then on the system's search path. A module is never unloaded.
LoadedModule load_module(const char* file, const char* entry);

}  // namespace feedline
