#pragma once

#include "codecs/image/jpeg/index_builder.h"
#include "store/index_store.h"

namespace feedline {

/// Fills `index` from the store, or else builds it and adds it there. Returns false if the file is
/// not clean. `store` may be null. `tables`, if given, must have been loaded from the file.
inline bool find_or_build_index(IndexStore* store, Bytes file, const FlJpegHeader& header,
                                std::span<uint8_t> index, jpeg::HuffmanTables* tables = nullptr) {
  const bool is_stored =
      store != nullptr && header.file_bytes - header.scan >= IndexStore::kStoredFrom;
  const IndexStore::Key key = is_stored ? IndexStore::key_of(file) : IndexStore::Key();
  if (is_stored && store->find(key, index)) return true;
  const bool is_clean = tables != nullptr ? jpeg::build_index(file, header, *tables, index)
                                          : jpeg::build_index(file, header, index);
  if (is_clean && is_stored) store->add(key, index);
  return is_clean;
}

}  // namespace feedline
