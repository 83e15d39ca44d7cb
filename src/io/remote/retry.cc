#include "io/remote/retry.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <thread>
#include <utility>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/interrupt.h"
#include "core/threads/process.h"
#include "io/remote_storage.h"

namespace feedline::remote {
namespace {

constexpr double kFirstPause = 0.1;
constexpr double kLongestPause = 10;
// For one request, in all. The Hub's quotas are reset every five minutes.
constexpr Seconds kLongestAskedPauses{3600};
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

// From 0.5 to 1, so that threads which failed together do not come back together.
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

void Backoff::wait_after(const TransientFailure& setback) {
  const Clock::time_point now = Clock::now();
  const Seconds asked(setback.retry_after());
  // A server that serves other requests between its pauses is only holding the process to a quota.
  const int64_t served = requests_served;
  const bool were_others_served = std::exchange(served_at_last_setback_, served) != served;
  if (asked.count() > 0 && were_others_served) attempts_ = 0;
  if (attempts_++ == 0) first_setback_ = now;
  // Time counts too, since some of fsspec's clients make several attempts within each of ours.
  const Seconds allowed = patience_.retries * std::max(patience_.timeout, Seconds(kLongestPause));
  if (attempts_ > patience_.retries || now - first_setback_ > allowed + asked_pauses_) {
    fail<Error>("cannot read {}: {}, after {} attempt{}; FEEDLINE_REMOTE_RETRIES allows more", url_,
                setback.what(), attempts_, attempts_ == 1 ? "" : "s");
  }
  asked_pauses_ += asked;
  if (asked_pauses_ > kLongestAskedPauses) {
    fail<Error>("cannot read {}: {}, and asks for {:.0f} s of waiting; try again later", url_,
                setback.what(), asked_pauses_.count());
  }
  if (asked >= kShortestAnnouncedPause && patience_.announce_wait) patience_.announce_wait(url_);
  const double usual = std::min(std::ldexp(kFirstPause, attempts_ - 1), kLongestPause);
  const Seconds pause = Seconds(usual * jitter()) + asked;
  while (Clock::now() - now < pause) {
    check_interrupt();
    std::this_thread::sleep_for(
        std::min<Seconds>(pause - (Clock::now() - now), kInterruptInterval));
  }
}

void Backoff::give_up(const PermanentFailure& failure) const {
  const auto* refusal = dynamic_cast<const AccessDenied*>(&failure);
  const std::string message =
      fmt::format("cannot read {}: {}{}", url_, failure.what(),
                  refusal != nullptr ? "; check the credentials, and that they may read it" : "");
  if (refusal != nullptr && refusal->may_mean_missing()) throw ForbiddenOrMissing(message);
  throw Error(message);
}

}  // namespace feedline::remote
