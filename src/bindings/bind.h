#pragma once

#include "bindings/convert.h"
#include "feedline/source.h"

namespace feedline::python {

/// A source, as Python holds it.
struct SourceHandle {
  SourcePtr source;
};

void bind_sources(nb::module_& module);
void bind_operators(nb::module_& module);
void bind_engine(nb::module_& module);

}  // namespace feedline::python
