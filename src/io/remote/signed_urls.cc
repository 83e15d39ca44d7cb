#include "io/remote/signed_urls.h"

#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "core/threads/interrupt.h"
#include "core/threads/process.h"
#include "io/remote/tables_lock.h"

namespace feedline::remote {
namespace {

// Each takes 1 to 2 kB.
constexpr size_t kMostSignedUrls = 1 << 16;

struct SignedUrlTable {
  ForkDetector process;
  std::unordered_map<std::string, SignedUrl> known;
  std::unordered_set<std::string> resolving;
};

// Needs the lock. Never destroyed: a worker may outlive the program's statics.
SignedUrlTable& signed_urls() {
  static auto* const kTable = new SignedUrlTable();
  if (kTable->process.forked()) {  // The threads that were resolving do not exist in a child.
    kTable->process = {};
    kTable->resolving.clear();
  }
  return *kTable;
}

}  // namespace

SignedUrlLookup::SignedUrlLookup(std::string key, Seconds patience) : key_(std::move(key)) {
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < patience;) {
    {
      const auto lock = lock_tables();
      SignedUrlTable& table = signed_urls();
      if (const auto known = table.known.find(key_); known != table.known.end()) {
        found_ = known->second;
        return;
      }
      is_resolving_ = table.resolving.insert(key_).second;
      if (is_resolving_) return;
    }
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

SignedUrlLookup::~SignedUrlLookup() {
  if (!is_resolving_) return;
  const auto lock = lock_tables();
  signed_urls().resolving.erase(key_);
}

void SignedUrlLookup::keep(SignedUrl resolved) const {
  const auto lock = lock_tables();
  auto& known = signed_urls().known;
  if (known.size() >= kMostSignedUrls) known.clear();
  known[key_] = std::move(resolved);
}

void SignedUrlLookup::drop() const {
  const auto lock = lock_tables();
  auto& known = signed_urls().known;
  const auto entry = known.find(key_);
  if (entry != known.end() && found_ && entry->second.url == found_->url) known.erase(entry);
}

void forget_signed_urls() {
  const auto lock = lock_tables();
  if (auto& known = signed_urls().known; !known.empty()) known.clear();
}

}  // namespace feedline::remote
