#include "io/remote/signed_urls.h"

#include <unordered_map>

#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

// Each signed URL takes 1 to 2 kB.
constexpr size_t kMaxSignedUrls = 1 << 16;

// The caller must hold `lock_remote_state`. The table is never destroyed, since a worker thread may
// outlive the program's statics.
std::unordered_map<std::string, SignedUrl>& signed_urls() {
  static auto* const kTable = new std::unordered_map<std::string, SignedUrl>();
  return *kTable;
}

}  // namespace

SignedUrlLookup::SignedUrlLookup(std::string key, Seconds timeout) : key_(std::move(key)) {
  const Clock::time_point deadline = Clock::now() + in_ticks(timeout);
  while (!look_up() && Clock::now() < deadline) {
    if (!resolving_.emplace(key_, deadline).is_leader()) continue;
    if (look_up()) resolving_.reset();  // The previous leader has only just ended.
    return;
  }
}

bool SignedUrlLookup::look_up() {
  const auto lock = lock_remote_state();
  if (const auto known = signed_urls().find(key_); known != signed_urls().end()) {
    found_ = known->second;
  }
  return found_.has_value();
}

void SignedUrlLookup::keep(SignedUrl resolved) const {
  const auto lock = lock_remote_state();
  auto& known = signed_urls();
  if (known.size() >= kMaxSignedUrls) known.clear();
  known[key_] = std::move(resolved);
}

void SignedUrlLookup::drop() const {
  const auto lock = lock_remote_state();
  auto& known = signed_urls();
  const auto entry = known.find(key_);
  if (entry != known.end() && found_ && entry->second.url == found_->url) known.erase(entry);
}

void forget_signed_urls() {
  const auto lock = lock_remote_state();
  if (auto& known = signed_urls(); !known.empty()) known.clear();
}

}  // namespace feedline::remote
