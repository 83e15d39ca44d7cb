#pragma once

#include "bindings/convert.h"

namespace feedline::python {

/// An array on a GPU. It wraps nanobind's array, which ignores DLPack's `stream` argument.
struct GpuArray {
  nb::object array;
  Array values;
  std::shared_ptr<const GpuMemory> memory;
};

void bind_gpu(nb::module_& module);

}  // namespace feedline::python
