#pragma once

#include <functional>
#include <string>

#include "core/threads/process.h"
#include "io/descriptor.h"

namespace feedline {

/// A file in memory, which one user's processes find by its name. It takes no space in /dev/shm,
/// and disappears with the last process that has it open, even if that process is killed.
///
/// A small list in the cache folder names the processes that have it open. A new process opens it
/// through one of their /proc entries.
class MemoryFile {
 public:
  /// Initializes a new file, before any other process can find it.
  using Setup = std::function<void(const Descriptor& file)>;

  /// Opens or creates the file. With an empty name it is private to this object. Throws Error with
  /// the cause.
  MemoryFile(const std::string& name, const Setup& setup);
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  const Descriptor& descriptor() const { return file_; }

 private:
  std::string name_;
  std::string list_path_;
  Descriptor file_;
  ForkDetector process_;
};

}  // namespace feedline
