#pragma once

#include <vector>

#include "core/packing.h"
#include "feedline/sample.h"

namespace feedline {

/// A batch on the CPU, and the samples that were replaced in it.
struct MadeBatch {
  Batch batch;
  std::vector<DataError> bad_samples;
};

/// `begun` is as for a Packer.
Packer pack_batch(const MadeBatch& made, std::string_view begun = {});
MadeBatch unpack_batch(Array block);

}  // namespace feedline
