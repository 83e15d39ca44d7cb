#pragma once

// How libfeedline_pim.so calls the engine. The Python extension exports only its entry point, so
// the dynamic linker cannot connect the two, and a second copy of the engine in the module would
// have its own codecs, memory pools and registries. Instead, the build lists the engine's functions
// that the module calls (cmake/pim_imports.cmake). The engine gets a table of their addresses, and
// the module gets a stub for each, which jumps to that address.

namespace feedline::pim {

struct Module;

using EngineFunction = void (*)();

struct EngineTable {
  /// A hash of the module's object files. A module refuses the table that was made for another.
  const char* build_id;
  const EngineFunction* functions;
};

/// Returns the engine's table, which the build generates.
const EngineTable& engine_table();

/// Returns the module's functions. Only the module defines this; the engine uses `loaded_module`.
const Module& module_functions();

}  // namespace feedline::pim

/// The module's one export. It points the stubs at `engine`, and returns the module's functions.
/// Returns null if `engine` is from another build, or the module already serves another engine.
extern "C" const feedline::pim::Module* feedline_pim_bind(const feedline::pim::EngineTable* engine);
