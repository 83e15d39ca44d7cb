#pragma once

#include <cstdint>

// The emulator's settings and counts, by name, for C++ and for Python's ctypes.
//
//   gpus             how many there are (2)
//   memory           how many bytes may be allocated (no limit)
//   launches_left    the launch that takes it to 0 faults, and so does every later call (never)
//   skipped_launch   the launch that takes it to 0 does nothing (never)
//   allocated, peak  in bytes; set the second to 0 to start again
//   pinned           the bytes of host memory that have ever been pinned
//   objects          the streams, events and pools that exist
//   late             if 1, a stream runs only when the host sleeps on it, and frees wait too
//   capturing        a stream that is capturing a graph (none)
//   idle             if 1, streams do nothing, which leaves only the host's own work to time
extern "C" {
__attribute__((visibility("default"))) int64_t fl_emulator_get(const char* name);
__attribute__((visibility("default"))) void fl_emulator_set(const char* name, int64_t number);
}
