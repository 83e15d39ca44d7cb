#include "io/remote/retry.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/fibers.h"
#include "core/threads/process.h"
#include "io/remote_storage.h"

namespace feedline::remote {
namespace {

constexpr double kFirstPause = 0.1;
constexpr double kLongestPause = 10;
// The total wait that servers may ask of one request. The Hugging Face Hub resets its quotas every
// five minutes.
constexpr Seconds kMaxRequestedWait{3600};
constexpr Seconds kShortestAnnouncedPause{10};

std::atomic<int64_t> requests_served = 0;

template <typename Number>
Number setting(const char* name, Number fallback, Number low, Number high) {
  const std::string text(environment_variable(name));
  if (text.empty()) return fallback;
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_within = value >= low && value <= high;
  if (error != std::errc() || *end != '\0' || !is_within) {
    fail<ConfigError>("{} must be a number from {} to {}, got \"{}\"", name, low, high, text);
  }
  return value;
}

// Returns a factor from 0.5 to 1, so that requests which failed together do not retry together.
double jitter() {
  const uint64_t bits = mix_bits(Clock::now().time_since_epoch().count());
  return 0.5 + static_cast<double>(bits >> 54) / 2048;
}

}  // namespace

RetryPolicy RetryPolicy::from_environment() {
  const RetryPolicy usual;
  return {setting("FEEDLINE_REMOTE_RETRIES", usual.retries, 0, 1000),
          Seconds(setting("FEEDLINE_REMOTE_TIMEOUT", usual.timeout.count(), 0.01, 86400.0))};
}

Backoff::~Backoff() {
  if (std::uncaught_exceptions() == exceptions_) ++requests_served;
}

void Backoff::wait_after(const TransientFailure& failure) {
  const Clock::time_point now = Clock::now();
  const Seconds requested(failure.retry_after());
  // A server that serves other requests between its pauses is only enforcing a quota, so the count
  // of attempts starts again.
  const int64_t served = requests_served;
  const bool were_others_served = std::exchange(served_at_last_failure_, served) != served;
  if (requested.count() > 0 && were_others_served) attempts_ = 0;
  if (attempts_++ == 0) first_failure_ = now;
  // Time counts too, since some of fsspec's clients make several attempts within each of ours.
  const Seconds allowed = policy_.retries * std::max(policy_.timeout, Seconds(kLongestPause));
  if (attempts_ > policy_.retries || now - first_failure_ > allowed + requested_wait_) {
    fail<Error>("cannot read {}: {}, after {} attempt{}; FEEDLINE_REMOTE_RETRIES allows more", url_,
                failure.what(), attempts_, attempts_ == 1 ? "" : "s");
  }
  requested_wait_ += requested;
  if (requested_wait_ > kMaxRequestedWait) {
    fail<Error>("cannot read {}: {}, and asks for {:.0f} s of waiting; try again later", url_,
                failure.what(), requested_wait_.count());
  }
  if (requested >= kShortestAnnouncedPause && policy_.announce_wait) policy_.announce_wait(url_);
  const double usual = std::min(std::ldexp(kFirstPause, attempts_ - 1), kLongestPause);
  const Seconds pause = Seconds(usual * jitter()) + requested;
  sleep_interruptibly(now + in_ticks(pause) - Clock::now());
}

void Backoff::give_up(const PermanentFailure& failure) const {
  const auto* denied = dynamic_cast<const AccessDenied*>(&failure);
  const std::string message =
      fmt::format("cannot read {}: {}{}", url_, failure.what(),
                  denied != nullptr ? "; check the credentials, and that they may read it" : "");
  if (denied != nullptr && denied->may_mean_missing()) throw ForbiddenOrMissing(message);
  throw Error(message);
}

}  // namespace feedline::remote
