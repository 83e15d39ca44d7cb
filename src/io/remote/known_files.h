#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>

#include "io/remote/address.h"

namespace feedline::remote {

enum class ProbeResult : uint8_t { kReadable, kMissing, kRefused };
using Probe = std::function<ProbeResult(const Address&)>;

/// Remembers a few files that are likely to exist in each bucket. To a user who may not list a
/// bucket, S3 answers 403 both for a missing key and for a forbidden one. Probing the known files
/// tells which it is. Any thread may use this class.
class KnownFiles {
 public:
  /// Remembers `address`, which is likely to be a file.
  void add(const Address& address);

  /// Returns whether the credentials of `refused` can read another file. It calls `probe` on at
  /// most `most` known files.
  bool can_read_another(const Address& refused, size_t most, const Probe& probe);

 private:
  /// Each list has the newest first.
  std::map<std::string, std::deque<Address>, std::less<>> by_origin_;
};

/// Returns whether the server refuses `refused` just as it refuses a missing file.
bool is_refused_like_missing(const Address& refused, const Probe& probe);

}  // namespace feedline::remote
