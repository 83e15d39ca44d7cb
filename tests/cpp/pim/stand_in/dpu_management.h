#pragma once

#include "dpu.h"

/// The real function returns a pointer.
inline struct dpu_set_t dpu_from_set(struct dpu_set_t set) { return set; }
