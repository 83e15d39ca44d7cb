#pragma once

// The C library's transcendental functions differ in the last bit between versions and processors,
// which is enough to move a crop. These use only operations that IEEE 754 defines exactly.

namespace feedline::portable {

double exp(double x);
/// For a positive, finite `x`.
double log(double x);
/// sin(pi * x).
double sin_pi(double x);
/// Rounds halves to even, as Python's `round` does.
double round_even(double x);

}  // namespace feedline::portable
