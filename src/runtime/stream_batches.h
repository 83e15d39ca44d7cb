#pragma once

#include <memory>

#include "runtime/batch_supplier.h"
#include "runtime/runtime.h"

namespace feedline {

/// Throws ConfigError for a setting that does not suit the pipeline's source, stream or not.
void check_stream_settings(const Pipeline& pipeline, const Settings& settings);

/// Returns the supplier for a pipeline whose source is a stream. `runtime` and `settings` must
/// outlive it.
std::unique_ptr<BatchSupplier> make_stream_batches(Runtime& runtime, const Settings& settings,
                                                   BatchSupplier::Options options);

}  // namespace feedline
