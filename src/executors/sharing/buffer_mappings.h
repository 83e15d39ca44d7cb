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

inline constexpr int kSharedBuffers = 1024;
/// The file is sparse, so each buffer can have room for any batch.
inline constexpr int64_t kSharedBufferBytes = int64_t{1} << 34;

inline int64_t offset_of_buffer(int buffer) { return (buffer + 1) * kSharedBufferBytes; }

/// One process's mappings of the buffers of a SharedBatchTable. They are reused from batch to
/// batch, because mapping and unmapping each page in four jobs costs a fifth as much as making the
/// batch.
class BufferMappings : public std::enable_shared_from_this<BufferMappings> {
 public:
  /// No batch is larger than `most_bytes`. Throws Error.
  BufferMappings(const Descriptor& file, int64_t most_bytes);

  /// Maps a buffer for writing, or returns null. One thread at a time may call it for each buffer.
  char* for_writing(int buffer, int64_t bytes);
  bool has_written(int buffer) const { return buffers_[buffer].populated > 0; }

  /// Returns a copy-on-write view of a buffer, or nothing if that fails. The buffer counts as in
  /// use for as long as the view lasts, in a forked child too.
  std::optional<Array> borrow(int buffer, int64_t bytes);
  bool is_in_use(int buffer) const;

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

  void keep_if_unchanged(int buffer, View view);

  const Descriptor file_;
  const Descriptor page_flags_;
  const int64_t most_bytes_;
  std::mutex spares_mutex_;
  std::vector<SharedBuffer> buffers_;
};

}  // namespace feedline
