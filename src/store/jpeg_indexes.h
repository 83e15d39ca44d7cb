#pragma once

#include "codecs/image/jpeg/index_builder.h"
#include "store/index_store.h"

namespace feedline {

/// Fills `index` from the store, or else by calling `build`, and then adds it there. Returns false
/// if `build` does, since the file is not clean. `store` may be null.
template <typename Build>
bool find_or_build_index(IndexStore* store, Bytes file, const FlJpegHeader& header,
                         std::span<uint8_t> index, Build build) {
  const bool is_stored =
      store != nullptr && header.file_bytes - header.scan >= IndexStore::kStoredFrom;
  const IndexStore::Key key = is_stored ? IndexStore::key_of(file) : IndexStore::Key();
  if (is_stored && store->find(key, index)) return true;
  const bool is_clean = build();
  if (is_clean && is_stored) store->add(key, index);
  return is_clean;
}

}  // namespace feedline
