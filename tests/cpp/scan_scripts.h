#pragma once

#include "support.h"

namespace feedline::test {

/// Rewrites a JPEG, without loss, as a progressive one with random scans and restart intervals.
Array with_random_scans(Dice& dice, const Array& file);

}  // namespace feedline::test
