#pragma once

#include "executors/cuda/host/gpu_program.h"
#include "executors/cuda/kernels/audio/spectrum.h"

// The constant tables of the audio kernels. Each thread caches the ones that it computed last. A
// returned reference is valid until the thread's next call of the same function.

namespace feedline::cuda::sound {

/// Several arrays that are copied to the GPU as one constant.
class Table {
 public:
  /// Appends an array, and returns its offset in the table.
  template <typename T>
  size_t append(const std::vector<T>& values) {
    return append(std::as_bytes(std::span(values)));
  }
  Buffer add_to(GpuProgram& program) const;

 private:
  size_t append(std::span<const std::byte> bytes);

  /// The bytes are shared, since programs may outlive the table.
  std::shared_ptr<std::vector<std::byte>> bytes_ = std::make_shared<std::vector<std::byte>>();
  uint64_t key_ = 0;
};

// In each of these structs, the size_t members are the offsets of the arrays in `table`.

struct SincTable {
  Table table;
  size_t weights;
  size_t first_taps;
};

struct FftTable {
  Table table;
  size_t window;
  size_t stages;
  size_t turns;
  size_t places;
  AudioSpectrum::Layout layout;

  /// Returns whether a frame fits shared memory. If not, the table is empty.
  bool fits() const { return layout.frames > 0; }
};

struct BandTable {
  Table table;
  size_t bands;
  size_t weights;
};

const SincTable& table_for(const audio::Resample& resample);
const FftTable& table_for(const audio::Spectrum& spectrum);
const BandTable& table_for(const audio::Project& project);

}  // namespace feedline::cuda::sound
