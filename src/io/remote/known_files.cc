#include "io/remote/known_files.h"

#include <algorithm>

#include "io/remote/tables_lock.h"

namespace feedline::remote {
namespace {

constexpr size_t kMostWitnesses = 20;
// A list of files may name a new host on every line.
constexpr size_t kMostOrigins = 1024;

}  // namespace

void KnownFiles::add(const Address& address) {
  const auto lock = lock_tables();
  if (by_origin_.size() > kMostOrigins) by_origin_.clear();
  std::deque<Address>& known = by_origin_[std::string(origin_of(address.url))];
  std::erase_if(known, [&](const Address& each) { return each.url == address.url; });
  known.push_front(address);
  if (known.size() > kMostWitnesses) known.pop_back();
}

bool KnownFiles::show_missing(const Address& refused, size_t most,
                              const std::function<Probed(const Address&)>& probe) {
  std::deque<Address> candidates;
  {
    const auto lock = lock_tables();
    const auto known = by_origin_.find(origin_of(refused.url));
    if (known != by_origin_.end()) candidates = known->second;
  }
  std::erase_if(candidates, [&](const Address& each) {
    return each.url == refused.url || each.login != refused.login || each.query != refused.query ||
           each.is_foreign != refused.is_foreign;
  });
  if (candidates.size() > most) candidates.resize(most);
  const auto readable = std::ranges::find(candidates, Probed::kReadable, probe);
  if (readable == candidates.end()) return false;
  add(*readable);
  // A server that answers 404 for a missing file means a 403 as a refusal.
  Address absent = refused;
  absent.url += ".feedline-absent";
  // The credentials may have been renewed since the refusal, so it must hold once more.
  return probe(absent) == Probed::kRefused && probe(refused) == Probed::kRefused;
}

}  // namespace feedline::remote
