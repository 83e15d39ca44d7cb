#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "io/descriptor.h"

// Files that one user's processes share, and nobody else can read. Failures are an Error with the
// cause. Every lock here ends with its process, however that ends.

namespace feedline {

/// `<cache folder>/<kind>-<user's number>`, which may not exist. Empty if there is no cache folder.
std::string private_folder_path(std::string_view kind);
/// The same, made if need be.
std::string private_folder(std::string_view kind);

/// For reading and writing, and made if need be.
Descriptor open_private(const std::string& path);
/// One without a name, which is gone when it is closed.
Descriptor open_temporary(const std::string& folder);
/// The same file, with an offset and locks of its own.
Descriptor open_again(const Descriptor& file, int flags);

int64_t size_of(const Descriptor& file);
/// Writing beyond this would raise a signal.
int64_t largest_file_allowed();
/// Returns whether all was written.
bool write_at(const Descriptor& file, int64_t offset, std::string_view bytes);

// Locks on one byte, which belong to the open file and its mappings. None waits.
enum class Access : uint8_t { kShared, kExclusive };
bool try_lock(const Descriptor& file, int64_t byte, Access access);
void unlock(const Descriptor& file, int64_t byte);
/// Through another open file than this. True if it cannot tell.
bool is_locked(const Descriptor& file, int64_t byte);

}  // namespace feedline
