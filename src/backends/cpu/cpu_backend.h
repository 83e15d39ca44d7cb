#pragma once

#include <string_view>
#include <vector>

#include "backends/cpu/audio/audio_runner.h"
#include "backends/cpu/image/write_stage.h"
#include "backends/cpu/jpeg/jpeg_reader.h"
#include "core/memory.h"
#include "plan/chain.h"

namespace feedline::cpu {

/// The fast back end. It runs an image's chain as one pass over strips of rows that fit the cache,
/// in vector code. Whatever cannot be fused into that pass goes to the reference back end.
class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(std::shared_ptr<IndexStore> indexes = nullptr)
      : indexes_(std::move(indexes)), jpegs_(indexes_) {}

  void run(const Chain& chain, const Array& out) override;
  void run(const audio::Chain& chain, const Array& out) override;
  void mix(const Array& stack, Partner partner, float own, float other) override;
  void paste(const Array& stack, Partner partner, const Patch& patch) override;

 private:
  void run_pass(const Chain& chain, const Plan& plan, Layout layout, const Array& out);
  const ValueTable* table_for(const Plan& plan);

  Arena arena_;
  std::shared_ptr<IndexStore> indexes_;
  JpegReader jpegs_;
  std::vector<ValueTable> tables_;
  AudioRunner audio_;
};

/// Returns the instruction set that the kernels use on this processor, such as "AVX2".
std::string_view vector_target();

}  // namespace feedline::cpu
