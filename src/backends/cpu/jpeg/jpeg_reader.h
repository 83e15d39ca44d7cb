#pragma once

#include <memory>
#include <optional>

#include "backends/cpu/jpeg/window_decoder.h"
#include "store/index_store.h"

namespace feedline::cpu {

/// One thread's way to JPEGs that have an index, or can get one.
class JpegReader {
 public:
  /// Without a store, every file is indexed each time it is read.
  explicit JpegReader(std::shared_ptr<IndexStore> store) : store_(std::move(store)) {}

  /// Finds or builds the file's index. Nothing if the file is for libjpeg.
  std::optional<IndexedJpeg> open(Bytes file, Arena& arena);

  /// For the file that was opened last.
  void read(const IndexedJpeg& jpeg, int reduction, Rect window, Arena& arena, Stage& first) {
    decode_window(jpeg, reduction, window, *lanes_, arena, first);
  }

 private:
  std::shared_ptr<IndexStore> store_;
  std::unique_ptr<Lanes> lanes_;
};

}  // namespace feedline::cpu
