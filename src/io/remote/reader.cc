#include "io/remote/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/hash.h"
#include "io/http/gzip.h"
#include "io/read_monitor.h"
#include "io/remote/request_slots.h"
#include "io/remote/signed_urls.h"
#include "io/remote/single_flight.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

void check_unchanged(const std::optional<RemoteFile>& now, const RemoteFile& file) {
  if (!now) fail_as_missing();
  if (!now->may_equal(file)) fail_as_changed();
}

RemoteFile with_true_encoding(RemoteFile file, std::string_view name) {
  file.is_gzip = file.is_gzip && !has_gzip_name(name);
  return file;
}

// Requests with equal keys go to the same place with the same credentials.
std::string credentials_key(const Address& address, const Route& route) {
  return fmt::format("{} {} {} {} {}", origin_of(address.url), route.prefix, address.is_foreign,
                     address.login, address.query);
}

}  // namespace

void Reader::refresh() {
  RetryPolicy retry_policy = RetryPolicy::from_environment();
  retry_policy.announce_wait = [this](const std::string& url) { client_.announce_wait(url); };
  routes_.forget();
  forget_signed_urls();
  client_.forget_signed_urls();
  const auto lock = lock_remote_state();
  policy_ = std::move(retry_policy);
}

RetryPolicy Reader::retry_policy() const {
  const auto lock = lock_remote_state();
  return policy_;
}

template <typename Attempt>
std::invoke_result_t<Attempt, Route, Seconds> Reader::request(const Address& address,
                                                              Purpose purpose, Attempt attempt) {
  if (ReadMonitor* monitor = ReadMonitor::current()) monitor->note_request();
  const RetryPolicy limits = retry_policy();
  return with_retries(address.url, limits, [&] {
    for (bool is_renewed = false;; is_renewed = true) {
      const Clock::time_point began = Clock::now();
      auto route = std::make_shared<const Route>();
      try {
        if (purpose == Purpose::kRead) route = routes_.to(address);
        return attempt(*route, limits.timeout);
      } catch (const AccessDenied& denied) {
        const bool may_be_missing = purpose != Purpose::kList && denied.may_mean_missing();
        const Probe by_route = [&](const Address& each) {
          return probe(each, *route, limits.timeout);
        };
        // One probe is far cheaper than new credentials.
        if (may_be_missing && known_files_.can_read_another(address, 1, by_route) &&
            is_refused_like_missing(address, by_route)) {
          fail_as_missing_or_forbidden();
        }
        const QueuedRequest queued;  // More reads would only be refused too.
        if (!is_renewed && renew(address, *route, began)) continue;
        // Reads that are refused together share a search that finds nothing. They do not share a
        // success, since the credentials may have expired just after it.
        const auto reads_none = [&] {
          return !known_files_.can_read_another(address, SIZE_MAX, by_route);
        };
        if (may_be_missing &&
            !run_once_since("probe " + credentials_key(address, *route), began, reads_none) &&
            is_refused_like_missing(address, by_route)) {
          fail_as_missing_or_forbidden();
        }
        if (!address.is_foreign || !is_http(address.url)) throw;
        throw AccessDenied(
            std::string(denied.what()) +
                " (the headers of fsspec's settings go only to the source's own host; "
                "give this host as its root to send them here)",
            denied.may_mean_missing());
      }
    }
  });
}

bool Reader::renew(const Address& address, const Route& refused, Clock::time_point began) {
  if (!refused.base.empty()) return routes_.renew(address, refused);
  return run_once_since("renew " + credentials_key(address, refused), began, [&] {
    client_.renew(address);
    return true;
  });
}

ProbeResult Reader::probe(const Address& address, const Route& route, Seconds timeout) {
  try {
    if (route.base.empty())
      return client_.find(address) ? ProbeResult::kReadable : ProbeResult::kMissing;
    if (!address.url.starts_with(route.prefix)) return ProbeResult::kMissing;
    download_start(route, address, timeout, 1);
    return ProbeResult::kReadable;
  } catch (const AccessDenied&) {
    return ProbeResult::kRefused;
  } catch (const DataError&) {
    return ProbeResult::kMissing;
  }
}

std::optional<RemoteFile> Reader::find(const Address& address) {
  try {
    const std::optional<RemoteFile> file = request(
        address, Purpose::kFind, [&](const Route&, Seconds) { return client_.find(address); });
    if (!file) return std::nullopt;
    known_files_.add(address);
    return with_true_encoding(*file, address.url);
  } catch (const DataError&) {
    return std::nullopt;
  }
}

std::optional<RemoteFile> Reader::find_once(const Address& address) {
  return with_retries(address.url, retry_policy(), [&]() -> std::optional<RemoteFile> {
    try {
      const std::optional<RemoteFile> file = client_.find(address);
      return file ? std::optional(with_true_encoding(*file, address.url)) : std::nullopt;
    } catch (const TransientFailure& failure) {
      throw PermanentFailure(failure.what());
    }
  });
}

void Reader::list(const Address& folder, bool is_deep, const RemoteStorage::Visitor& visit) {
  request(folder, Purpose::kList, [&](const Route&, Seconds) {
    client_.list(folder, is_deep, [&](std::string_view name, const RemoteFile& file) {
      visit(name, with_true_encoding(file, name));
    });
  });
}

Array Reader::read(const Address& address, int64_t at_most) {
  Body stored = read_stored(address, at_most);
  if (!stored.is_gzip || has_gzip_name(address.url)) return stored.bytes;
  if (stored.bytes.size() == at_most) stored = read_stored(address, INT64_MAX);
  return decode_gzip(stored.bytes, at_most);
}

void Reader::read_at(const Address& address, const RemoteFile& file, int64_t offset,
                     std::span<char> out) {
  reserve_for_download(std::ssize(out));
  request(address, Purpose::kRead, [&](const Route& route, Seconds timeout) {
    if (route.base.empty()) return read_range_by_client(address, file, offset, out);
    check_version(address, file, download_range(route, address, timeout, file.size, offset, out));
  });
}

Body Reader::read_stored(const Address& address, int64_t at_most) {
  return request(address, Purpose::kRead, [&](const Route& route, Seconds timeout) {
    return route.base.empty() ? read_by_client(address, at_most)
                              : download_start(route, address, timeout, at_most);
  });
}

Body Reader::read_by_client(const Address& address, int64_t at_most) {
  const std::optional<RemoteFile> file = client_.find_for_read(address);
  if (!file) fail_as_missing();
  const int64_t size = std::min(file->size, at_most);
  check_sample_size(size);
  if (size == 0) return {Array::from_bytes(""), file->is_gzip};
  reserve_for_download(size);
  Array bytes = client_.read(address, 0, size == file->size ? -1 : size);
  if (bytes.size() != size) throw TransientFailure("the server sends another size than it lists");
  return {std::move(bytes), file->is_gzip};
}

void Reader::read_range_by_client(const Address& address, const RemoteFile& file, int64_t offset,
                                  std::span<char> out) {
  Array bytes;
  try {
    bytes = client_.read(address, offset, std::ssize(out));
  } catch (const PermanentFailure&) {
    check_unchanged(client_.find(address), file);  // The range may lie past a new end.
    throw;
  }
  check_unchanged(client_.find_for_read(address), file);
  if (bytes.byte_size() != out.size()) throw TransientFailure("the server sends too few bytes");
  std::ranges::copy(bytes.bytes(), out.begin());
}

// A server may report one version in a download and another in its listing. The listing decides,
// and is asked only once for each such pair.
void Reader::check_version(const Address& address, const RemoteFile& file, uint64_t version) {
  if (version == file.version || version == 0 || file.version == 0) return;
  const uint64_t alias = hash(address.url, mix_bits(version) ^ file.version);
  if (const auto lock = lock_remote_state(); aliases_.contains(alias)) return;
  check_unchanged(client_.find(address), file);
  const auto lock = lock_remote_state();
  aliases_.insert(alias);
}

}  // namespace feedline::remote
