#pragma once

#include <optional>

#include "feedline/array.h"
#include "io/descriptor.h"

// Blocking messages between two processes of one machine. They go through Unix sockets, so the size
// of /dev/shm does not limit them, and no crash leaves anything behind.

namespace feedline {

/// Returns false if the other end is gone.
bool send_message(const Descriptor& socket, const Array& message);
/// Returns nothing if the other end is gone.
std::optional<Array> receive_message(const Descriptor& socket);

/// Makes a pair of connected sockets, sends one through `carrier` along with `number`, and returns
/// the other. Throws Error if that fails.
Descriptor send_new_socket(const Descriptor& carrier, int32_t number);

}  // namespace feedline
