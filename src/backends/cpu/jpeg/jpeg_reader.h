#pragma once

#include <memory>

#include "backends/cpu/jpeg/window_decoder.h"
#include "store/index_store.h"

namespace feedline::cpu {

/// Decodes windows of JPEGs through their indexes. Each thread has its own.
class JpegReader {
 public:
  /// Without a store, every file is indexed each time it is read.
  explicit JpegReader(std::shared_ptr<IndexStore> store) : store_(std::move(store)) {}

  /// Finds or builds the file's index, decodes `window`, and pushes its rows to `first`. Returns
  /// false, and pushes nothing, if the file must be left to libjpeg.
  bool read(Bytes file, int reduction, Rect window, Arena& arena, Stage& first);

 private:
  std::shared_ptr<IndexStore> store_;
  std::unique_ptr<Lanes> lanes_;
};

}  // namespace feedline::cpu
