#include "order/default_seed.h"

#include <map>
#include <set>

#include "core/hash.h"
#include "core/threads/process.h"

namespace feedline {
namespace {

ForkSafeMutex claims_mutex;

// Seeds have 53 bits, so that no JSON reader rounds them.
int64_t seed_after(int64_t seed) {
  return static_cast<int64_t>(hash("default seed", static_cast<uint64_t>(seed)) >> 11);
}

}  // namespace

struct DefaultSeed::Claim {
  Family family;
  int64_t seed = 0;
  int64_t previous_seed = 0;
  bool is_final = false;
  bool is_released = false;
  std::shared_ptr<IteratorState> loop = nullptr;
};

struct DefaultSeed::Claims {
  std::set<int64_t> taken;
  std::shared_ptr<Claim> latest;
};

DefaultSeed::Claims& DefaultSeed::claims_of(const Family& family) {
  static auto* const by_family = new std::map<Family, Claims>();  // A thread may outlive `main`.
  return (*by_family)[family];
}

int64_t DefaultSeed::take(const Family& family, bool is_final,
                          const std::shared_ptr<IteratorState>& loop) {
  const std::scoped_lock lock(claims_mutex);
  if (claim_ && claim_->is_final && claim_->family != family) adopt(family, claim_->seed);
  if (!claim_ || claim_->is_released || claim_->family != family) {
    auto& [taken, latest] = claims_of(family);
    auto previous = latest ? latest->seed : static_cast<int64_t>(family.key);
    if (latest && !latest->is_final && (!latest->loop || latest->loop->is_dropped)) {
      latest->is_released = true;
      taken.erase(latest->seed);
      previous = latest->previous_seed;
    }
    int64_t seed = seed_after(previous);
    while (!taken.insert(seed).second) seed = seed_after(seed);
    claim_ = latest = std::make_shared<Claim>(Claim{family, seed, previous});
  }
  claim_->is_final |= is_final || family.world.size == 1;
  if (loop) claim_->loop = loop;
  return claim_->seed;
}

void DefaultSeed::adopt(const Family& family, int64_t seed) {
  const std::scoped_lock lock(claims_mutex);
  auto& [taken, latest] = claims_of(family);
  taken.insert(seed);
  claim_ = latest = std::make_shared<Claim>(Claim{family, seed, seed, true});
}

}  // namespace feedline
