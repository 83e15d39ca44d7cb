#include "executors/pim/engine_state.h"

#include "backends/reference/reference.h"
#include "core/threads/interrupt.h"

namespace feedline::pim {

bool has_jpeg_codec(const ImageHeader& header) { return header.codec == &kJpegCodec; }

void check_caller_interrupt() { check_interrupt(); }

std::unique_ptr<Backend> make_reference_backend() {
  return std::make_unique<reference::ReferenceBackend>();
}

}  // namespace feedline::pim
