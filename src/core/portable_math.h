#pragma once

// The C library's transcendental functions differ in the last bit between versions and processors,
// which is enough to move a crop. These use only operations that IEEE 754 defines exactly.

namespace feedline::portable {

double exp(double x);
/// Returns the natural logarithm of a positive, finite `x`.
double log(double x);
/// Converts decibels to a ratio of powers.
double from_decibels(double decibels);
/// Returns sin(pi * x).
double sin_pi(double x);
inline double sin_degrees(double angle) { return sin_pi(angle / 180); }
inline double cos_degrees(double angle) { return sin_pi((angle + 90) / 180); }
/// Rounds halves to even, as Python's `round` does.
double round_even(double x);

}  // namespace feedline::portable
