#include "io/remote/signed_urls.h"

#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "core/threads/interrupt.h"
#include "core/threads/process.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// Each signed URL takes 1 to 2 kB.
constexpr size_t kMaxSignedUrls = 1 << 16;

struct SignedUrlTable {
  ForkDetector process;
  std::unordered_map<std::string, SignedUrl> known;
  std::unordered_set<std::string> resolving;
};

// The caller must hold `lock_remote_state`. The table is never destroyed, since a worker thread may
// outlive the program's statics.
SignedUrlTable& signed_urls() {
  static auto* const kTable = new SignedUrlTable();
  if (kTable->process.forked()) {  // The threads that were resolving do not exist in a child.
    kTable->process = {};
    kTable->resolving.clear();
  }
  return *kTable;
}

}  // namespace

SignedUrlLookup::SignedUrlLookup(std::string key, Seconds timeout) : key_(std::move(key)) {
  for (const Clock::time_point start = Clock::now(); Clock::now() - start < timeout;) {
    {
      const auto lock = lock_remote_state();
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
  const auto lock = lock_remote_state();
  signed_urls().resolving.erase(key_);
}

void SignedUrlLookup::keep(SignedUrl resolved) const {
  const auto lock = lock_remote_state();
  auto& known = signed_urls().known;
  if (known.size() >= kMaxSignedUrls) known.clear();
  known[key_] = std::move(resolved);
}

void SignedUrlLookup::drop() const {
  const auto lock = lock_remote_state();
  auto& known = signed_urls().known;
  const auto entry = known.find(key_);
  if (entry != known.end() && found_ && entry->second.url == found_->url) known.erase(entry);
}

void forget_signed_urls() {
  const auto lock = lock_remote_state();
  if (auto& known = signed_urls().known; !known.empty()) known.clear();
}

}  // namespace feedline::remote
