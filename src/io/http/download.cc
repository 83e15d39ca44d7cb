#include "io/http/download.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "core/fail.h"
#include "io/file.h"
#include "io/http/http.h"
#include "io/read_monitor.h"

namespace feedline::remote {
namespace {

constexpr int kRangeNotSatisfiable = 416;
// If a server ignores Range, reading a record downloads the whole file up to that record.
constexpr int64_t kLargestFileWithoutRanges = int64_t{64} << 20;

// Collects one range of a response body.
class BodyRange {
 public:
  /// `out` is to hold the file from `offset` on.
  BodyRange(const Response& response, int64_t offset, std::span<char> out) : missing_(out) {
    if (!response.is_partial()) {
      to_skip_ = offset;
    } else if (response.first != offset || response.last - offset + 1 < std::ssize(out) ||
               (response.length >= 0 && response.length != response.last - offset + 1)) {
      throw TransientFailure("the server sends another range than it was asked for");
    }
  }

  /// Consumes a piece of the body. Returns false once the body runs past the range. Stopping any
  /// earlier would close a connection that can be reused.
  bool take(std::string_view piece) {
    const int64_t skipped = std::min(to_skip_, std::ssize(piece));
    to_skip_ -= skipped;
    piece.remove_prefix(skipped);
    const size_t copied = piece.copy(missing_.data(), missing_.size());
    missing_ = missing_.subspan(copied);
    return copied == piece.size();
  }

  void check_full() const {
    if (!missing_.empty()) throw TransientFailure("the server sends too few bytes");
  }

 private:
  int64_t to_skip_ = 0;
  std::span<char> missing_;
};

// Makes one request for `download_start`. Returns nothing if `may_hold` refuses the body's size.
std::optional<Body> download_if_allowed(const Route& route, const Address& address, Seconds timeout,
                                        int64_t at_most,
                                        const std::function<bool(int64_t)>& may_hold) {
  const std::string range =
      at_most <= kMaxFileBytes ? fmt::format("0-{}", std::max<int64_t>(at_most - 1, 0)) : "";
  Array bytes;
  std::optional<BodyRange> window;
  std::string chunks;  // Used instead of those two if the body's size is unknown until its end.
  bool is_refused = false;
  const auto receive = [&](const Response& response, std::string_view piece) {
    if (window) return window->take(piece);
    if (!response.is_partial() && response.is_chunked) {
      check_sample_size(std::ssize(chunks) + std::ssize(piece));
      chunks += piece.substr(0, at_most - chunks.size());
      return std::ssize(chunks) < at_most;
    }
    // If the file's size is unknown, a range is usable only if it covers all that was asked for.
    const bool is_enough = response.is_partial() && response.last + 1 >= at_most;
    if (response.file_size() < 0 && !is_enough) {
      throw PermanentFailure("the server gives no length, so a cut connection would go unnoticed");
    }
    const int64_t size = is_enough ? at_most : std::min(response.file_size(), at_most);
    check_sample_size(size);
    is_refused = is_refused || !may_hold(size);
    if (is_refused) return false;
    bytes = Array(DType::kUint8, {size});
    window.emplace(response, 0, std::span(bytes.data<char>(), size));
    return window->take(piece);
  };
  const Response response = http_get({route, route.request_url(address), range, timeout}, receive);
  // Only an empty file has no first byte.
  if (response.status == kRangeNotSatisfiable && !range.empty()) return Body{Array::from_bytes("")};
  if (!response.is_file()) response.fail_by_status();
  receive(response, "");  // An empty body has not reached `receive` yet.
  if (is_refused) return std::nullopt;
  if (!window) return Body{Array::from_bytes(chunks), response.is_gzip};
  window->check_full();
  return Body{bytes, response.is_gzip};
}

}  // namespace

void check_sample_size(int64_t bytes) {
  if (bytes > kMaxFileBytes) {
    fail<DataError>("the file has {} bytes or more, over the limit of {}", bytes, kMaxFileBytes);
  }
}

// A file's size comes with the response. If there is no memory for it then, the request is dropped
// and made again, since a server may close a connection that is not being read.
Body download_start(const Route& route, const Address& address, Seconds timeout, int64_t at_most) {
  ReadMonitor* monitor = ReadMonitor::current();
  int64_t wanted = 0;
  const auto may_hold = [&](int64_t size) {
    const int64_t reserved = std::exchange(wanted, size);
    return monitor == nullptr || reserved > 0 || monitor->reserve(size);
  };
  while (true) {
    if (auto body = download_if_allowed(route, address, timeout, at_most, may_hold)) return *body;
    reserve_for_download(wanted);
  }
}

uint64_t download_range(const Route& route, const Address& address, Seconds timeout,
                        int64_t file_size, int64_t offset, std::span<char> out) {
  std::optional<BodyRange> window;
  const auto receive = [&](const Response& response, std::string_view piece) {
    if (!window) {
      if (response.is_transcoded()) {
        throw PermanentFailure(
            "the server sends it only whole; store it without Content-Encoding: gzip");
      }
      if (response.file_size() >= 0 && response.file_size() != file_size) fail_as_changed();
      if (!response.is_partial() && offset > 0 && file_size > kLargestFileWithoutRanges) {
        throw PermanentFailure(
            "the server ignores Range, which a file this large needs; copy the file");
      }
      window.emplace(response, offset, out);
    }
    return window->take(piece);
  };
  const std::string range = fmt::format("{}-{}", offset, offset + std::ssize(out) - 1);
  const Response response = http_get({route, route.request_url(address), range, timeout}, receive);
  if (response.status == kRangeNotSatisfiable) fail_as_changed();
  if (!response.is_file()) response.fail_by_status();
  receive(response, "");
  if (window) window->check_full();
  return version_of(response.tag);
}

}  // namespace feedline::remote
