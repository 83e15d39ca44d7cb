#pragma once

#include <string>

#include "feedline/source.h"
#include "store/index_store.h"

namespace feedline {

/// Returns where a loader of `source` looks for its index: in the cache folder, in the folders of
/// the source's parts, and in `index_file`, which takes the place of FEEDLINE_INDEX_FILE.
IndexStore::Location index_location(const Source& source, const std::string& index_file = "");

}  // namespace feedline
