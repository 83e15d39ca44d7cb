#pragma once

#include "sources/media.h"
#include "sources/records/tar_summary.h"

// A WebDataset field may take any image, or any audio file. Specs and prepared sets record that as
// a fixed list of extensions, which implies all others that codecs register. A new codec therefore
// changes nothing that is stored.

namespace feedline {

/// Appends each extension of `type` that `extensions` lacks.
void add_all_extensions(const MediaType& type, Extensions& extensions);

/// Appends a media type's other extensions if `extensions` includes its whole fixed list.
void add_implied_extensions(Extensions& extensions);

/// Shortens a list that is exactly a media type's extensions to the fixed list, for a spec.
Extensions without_implied_extensions(Extensions extensions);

}  // namespace feedline
