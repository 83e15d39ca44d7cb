#pragma once

#include <cstdint>

// Lets the profiler read local files as if they had never been in the page cache.

namespace feedline {

/// Turns cold reads on or off for the whole process.
void set_cold_reads(bool on);
/// Call it before each read. While reads are cold, it drops that part of the file from the page
/// cache, once in each pass over the data.
void before_read(int descriptor, int64_t offset, int64_t count);

}  // namespace feedline
