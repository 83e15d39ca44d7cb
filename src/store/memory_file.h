#pragma once

#include <functional>
#include <string>

#include "core/threads/process.h"
#include "io/descriptor.h"

namespace feedline {

/// A file in memory, which one user's processes find by its name. It takes nothing of /dev/shm,
/// and is gone with the last of them, even if that is killed.
///
/// A small list in the cache folder says who has it open, and a newcomer opens it through /proc.
class MemoryFile {
 public:
  /// Readies a new file, before anyone else can find it.
  using Setup = std::function<void(const Descriptor& file)>;

  /// With an empty name, it is this object's alone. Throws Error with the cause.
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
