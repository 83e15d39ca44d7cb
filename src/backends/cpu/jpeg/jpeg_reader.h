#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/jpeg/window_decoder.h"
#include "store/index_store.h"

namespace feedline::cpu {

/// Decodes windows of JPEGs through their indexes. Each thread has its own.
class JpegReader {
 public:
  /// Without a store, every file is indexed each time it is read.
  explicit JpegReader(std::shared_ptr<IndexStore> store) : store_(std::move(store)) {}

  /// Finds or builds the file's index. Returns nothing if the file must be left to libjpeg.
  std::optional<IndexedJpeg> open(Bytes file, Arena& arena);

  /// Decodes `window` and pushes its rows to `first`. `jpeg` must be the file that was opened last.
  void read(const IndexedJpeg& jpeg, int reduction, Rect window, Arena& arena, Stage& first) {
    decode_window(jpeg, reduction, window, *lanes_, arena, first);
  }

 private:
  std::shared_ptr<IndexStore> store_;
  std::unique_ptr<Lanes> lanes_;
};

}  // namespace feedline::cpu
