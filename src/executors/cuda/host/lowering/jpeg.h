#pragma once

#include "executors/cuda/host/gpu_program.h"
#include "plan/chain.h"

namespace feedline {

class IndexStore;

namespace cuda {

/// A window of an image in a program's buffer, with a plane of bytes for each channel.
struct Planes {
  /// The window's first pixel.
  Buffer start;
  int64_t row_step;
  int64_t plane_step;  ///< 0 if all channels are the same.
};

/// Adds the passes that decode `window` of the chain's file, with its origin's channels. Returns
/// nothing, and leaves `program` unchanged, unless the file is a clean JPEG of the usual kind. A
/// file that has no index yet is indexed here.
std::optional<Planes> decode_jpeg(const Chain& chain, Rect window, IndexStore* indexes,
                                  GpuProgram& program);

}  // namespace cuda
}  // namespace feedline
