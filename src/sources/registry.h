#pragma once

#include <string_view>

#include "core/args.h"
#include "feedline/source.h"

namespace feedline {

/// Registers one type of source at start-up, so that specs and Python can open it. Each source's
/// file defines one. `open` gets the whole spec, including "type".
struct SourceRegistration {
  SourceRegistration(std::string_view type, SourcePtr (*open)(const Args& spec));
};

/// Opens a source from a spec such as `{"type": "ImageFolder", "root": ...}`.
SourcePtr source_from_spec(const Value& spec);

}  // namespace feedline
