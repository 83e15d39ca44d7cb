#pragma once

#include <string_view>

#include "core/args.h"
#include "feedline/source.h"

namespace feedline {

/// Tells `source_from_spec` how to open one type of source. Each source's file has one.
struct SourceRegistration {
  SourceRegistration(std::string_view type, SourcePtr (*open)(const Args& spec));
};

/// Opens `{"type": "ImageFolder", "root": ...}` and the like.
SourcePtr source_from_spec(const Value& spec);

}  // namespace feedline
