#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/threads/process.h"
#include "feedline/array.h"
#include "io/descriptor.h"

namespace feedline {

inline constexpr int kShelves = 1024;
/// The file is sparse, so each shelf can have room for any batch.
inline constexpr int64_t kShelfBytes = int64_t{1} << 34;

inline int64_t start_of_shelf(int shelf) { return (shelf + 1) * kShelfBytes; }

/// One process's mappings of a board's shelves. They are kept from batch to batch: for four jobs to
/// map and unmap each page costs a fifth as much as to make a batch of photos.
class BufferMappings : public std::enable_shared_from_this<BufferMappings> {
 public:
  /// No batch is larger than `most_bytes`. Throws Error.
  BufferMappings(const Descriptor& file, int64_t most_bytes);

  /// Null if it cannot be mapped. For one thread at a time on each shelf.
  char* for_writing(int shelf, int64_t bytes);
  bool has_written(int shelf) const { return shelves_[shelf].populated > 0; }

  /// A copy-on-write view, which keeps the shelf lent for as long as it lasts, in a forked child
  /// too. Nothing if it cannot be had.
  std::optional<Array> borrow(int shelf, int64_t bytes);
  bool is_lent(int shelf) const;

 private:
  struct View {
    std::shared_ptr<void> memory;
    int64_t bytes = 0;
  };
  struct SharedBuffer {
    std::shared_ptr<void> writable;
    std::atomic<int64_t> populated = 0;
    View spare;
  };

  void keep_if_unchanged(int shelf, View view);

  const Descriptor file_;
  const Descriptor page_flags_;
  const int64_t most_bytes_;
  std::mutex spares_mutex_;
  std::vector<SharedBuffer> shelves_;
};

}  // namespace feedline
