#pragma once

#include <span>

#include "plan/chain.h"

// The definition of every primitive: whole images, one step at a time, in plain scalar code.
// Every other back end must give these bytes.

namespace feedline::reference {

/// Applies one primitive to an HWC image, and returns a new HWC image.
Array apply(const Primitive& primitive, const Array& image);

/// Applies `steps` to an HWC image, and writes the result to `out` in `layout`.
void run_steps(Array image, std::span<const Step> steps, Layout layout, const Array& out);

class ReferenceBackend final : public Backend {
 public:
  void run(const Chain& chain, const Array& out) override;
  void run(const audio::Chain& chain, const Array& out) override;
  void mix(const Array& stack, Partner partner, float own, float other) override;
  void paste(const Array& stack, Partner partner, const Patch& patch) override;
};

}  // namespace feedline::reference
