#pragma once

#include "executors/cuda/host/recipe.h"
#include "executors/cuda/kernels/audio/spectrum.h"

// The constants of the audio kernels. Each thread makes them once, and keeps those that it last
// made. A reference is good until the thread's next call of the same function.

namespace feedline::cuda::sound {

/// Some arrays, which cross the bus as one constant.
class Table {
 public:
  /// Returns where they start.
  template <typename T>
  size_t append(const std::vector<T>& values) {
    return append(std::as_bytes(std::span(values)));
  }
  Buffer add_to(Recipe& recipe) const;

 private:
  size_t append(std::span<const std::byte> bytes);

  /// Recipes may outlive the table.
  std::shared_ptr<std::vector<std::byte>> bytes_ = std::make_shared<std::vector<std::byte>>();
  uint64_t key_ = 0;
};

// The numbers beside each table say where its arrays start.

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

  /// Whether a frame fits shared memory. If not, the table is empty.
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
