#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>

#include "io/remote/address.h"

namespace feedline::remote {

enum class Probed : uint8_t { kReadable, kMissing, kRefused };

/// To someone who may not list a bucket, S3 answers 403 for a missing key, just as for one that is
/// forbidden. Other files of the bucket, the witnesses, tell which it is. Any thread may call it.
class KnownFiles {
 public:
  /// `address` is likely to be a file.
  void add(const Address& address);

  /// Whether the credentials are good, and the server refuses `refused` as it does a missing file.
  /// It tries `most` witnesses at most, each by `probe`.
  bool show_missing(const Address& refused, size_t most,
                    const std::function<Probed(const Address&)>& probe);

 private:
  std::map<std::string, std::deque<Address>, std::less<>> by_origin_;  ///< The newest first.
};

}  // namespace feedline::remote
