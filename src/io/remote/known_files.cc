#include "io/remote/known_files.h"

#include <algorithm>

#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

constexpr size_t kMaxFilesPerOrigin = 20;
// A list of files may name a new host on every line.
constexpr size_t kMaxOrigins = 1024;

}  // namespace

void KnownFiles::add(const Address& address) {
  const auto lock = lock_remote_state();
  if (by_origin_.size() > kMaxOrigins) by_origin_.clear();
  std::deque<Address>& known = by_origin_[std::string(origin_of(address.url))];
  std::erase_if(known, [&](const Address& each) { return each.url == address.url; });
  known.push_front(address);
  if (known.size() > kMaxFilesPerOrigin) known.pop_back();
}

bool KnownFiles::can_read_another(const Address& refused, size_t most, const Probe& probe) {
  std::deque<Address> candidates;
  {
    const auto lock = lock_remote_state();
    const auto known = by_origin_.find(origin_of(refused.url));
    if (known != by_origin_.end()) candidates = known->second;
  }
  std::erase_if(candidates, [&](const Address& each) {
    return each.url == refused.url || each.login != refused.login || each.query != refused.query ||
           each.is_foreign != refused.is_foreign;
  });
  if (candidates.size() > most) candidates.resize(most);
  const auto readable = std::ranges::find(candidates, ProbeResult::kReadable, probe);
  if (readable == candidates.end()) return false;
  add(*readable);
  return true;
}

bool is_refused_like_missing(const Address& refused, const Probe& probe) {
  // If the server answers 404 for a missing file, its 403 is a real refusal.
  Address absent = refused;
  absent.url += ".feedline-absent";
  // The credentials may have been renewed since the refusal, so check that it still happens.
  return probe(absent) == ProbeResult::kRefused && probe(refused) == ProbeResult::kRefused;
}

}  // namespace feedline::remote
