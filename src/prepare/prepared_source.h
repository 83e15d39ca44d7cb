#pragma once

#include <string>

#include "feedline/source.h"

namespace feedline {

/// Opens a set as `prepared` does. `later_steps` has the `identity_of` each step that will follow.
SourcePtr prepared_before(const std::string& path, const List& later_steps);

}  // namespace feedline
