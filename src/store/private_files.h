#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "io/descriptor.h"

// Files that only one user's processes can read. Failures throw Error with the cause. Every lock
// here ends with its process, however that process ends.

namespace feedline {

/// Returns `<cache folder>/<kind>-<user id>`, which may not exist, or "" if there is no cache
/// folder.
std::string private_folder_path(std::string_view kind);
/// Returns `private_folder_path(kind)`, and creates that folder if needed.
std::string private_folder(std::string_view kind);

/// Opens a file for reading and writing, and creates it if needed.
Descriptor open_private(const std::string& path);
/// Creates a file without a name, which disappears when it is closed.
Descriptor open_temporary(const std::string& folder);
/// Opens `file` again. The new descriptor has its own offset and locks.
Descriptor open_again(const Descriptor& file, int flags);

/// Lists a folder. Other processes may be removing its entries, so an error only ends the list.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder);

/// Returns the file's size in bytes, or 0 if that cannot be read.
int64_t size_of(int descriptor);
inline int64_t size_of(const Descriptor& file) { return size_of(file.get()); }
/// Returns whether the file has no name any more.
bool is_removed(const Descriptor& file);
/// Returns the process's limit on a file's size. Writing beyond it would raise a signal.
int64_t largest_file_allowed();
/// Writes `bytes` at `offset`, and returns whether all of them were written.
bool write_at(const Descriptor& file, int64_t offset, std::string_view bytes);

// Locks on single bytes of a file. A lock belongs to the open file description and its mappings.
// None of these functions waits.
enum class Access : uint8_t { kShared, kExclusive };
bool try_lock(const Descriptor& file, int64_t byte, Access access);
void unlock(const Descriptor& file, int64_t byte);
/// Returns whether another open file description holds a lock on `byte`, or true if that is
/// unknown.
bool is_locked(const Descriptor& file, int64_t byte);

}  // namespace feedline
