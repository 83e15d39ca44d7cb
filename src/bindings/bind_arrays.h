#pragma once

#include "bindings/bind.h"

namespace feedline::python {

void bind_arrays(nb::module_& module);

}  // namespace feedline::python
