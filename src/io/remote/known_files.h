#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>

#include "io/remote/address.h"

namespace feedline::remote {

enum class ProbeResult : uint8_t { kReadable, kMissing, kRefused };

/// Remembers a few files that are likely to exist in each bucket. To a user who may not list a
/// bucket, S3 answers 403 both for a missing key and for a forbidden one. Probing the known files
/// tells which it is. Any thread may use this class.
class KnownFiles {
 public:
  /// Remembers `address`, which is likely to be a file.
  void add(const Address& address);

  /// Returns whether the credentials work, and the server refuses `refused` just as it refuses a
  /// missing file. It calls `probe` on at most `most` known files.
  bool proves_missing(const Address& refused, size_t most,
                      const std::function<ProbeResult(const Address&)>& probe);

 private:
  /// Each list has the newest first.
  std::map<std::string, std::deque<Address>, std::less<>> by_origin_;
};

}  // namespace feedline::remote
