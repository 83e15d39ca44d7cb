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

  /// Where a file is found. With an empty `list_path` it is private to the object that makes it.
  struct Address {
    std::string name;
    std::string list_path;

    /// Returns the address of a name, which is private if that is empty. Throws Error.
    static Address of(const std::string& name);
    /// Returns the address of another file, whose name has `ending` added.
    Address operator+(const std::string& ending) const;
  };

  /// Opens or creates the file. Throws Error with the cause.
  MemoryFile(Address address, const Setup& setup);
  MemoryFile(const std::string& name, const Setup& setup) : MemoryFile(Address::of(name), setup) {}
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile();

  /// Opens the file if it exists, without entering its list or waiting for that.
  static Descriptor find(const Address& address);

  const Descriptor& descriptor() const { return file_; }

 private:
  const Address address_;
  Descriptor file_;
  ForkDetector process_;
};

}  // namespace feedline
