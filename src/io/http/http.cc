#include "io/http/http.h"

#include <fcntl.h>
#include <sys/select.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <memory>
#include <mutex>
#include <new>

#include "core/fail.h"
#include "core/hash.h"
#include "io/file.h"
#include "io/http/easy_handle.h"
#include "io/http/signature.h"
#include "io/http/transfers.h"
#include "io/remote/request_slots.h"
#include "io/remote/signed_urls.h"

namespace feedline::remote {
namespace {

constexpr int kMaxRedirects = 10;
constexpr size_t kExcerptBytes = 4096;
// With this buffer, a typical photo arrives in one system call.
constexpr long kBufferBytes = 120L << 10;

class UntrustedCertificate : public PermanentFailure {
 public:
  using PermanentFailure::PermanentFailure;
};

/// Where a request looks for the certificates to trust.
enum class Trust : uint8_t { kFile, kFileAndFolder };

// Libraries that use select() fail on descriptors from FD_SETSIZE on, so sockets leave the lower
// ones to them if the limit allows.
curl_socket_t open_socket(void* /*unused*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  const int low = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
  const int high = low >= 0 && low < FD_SETSIZE ? fcntl(low, F_DUPFD_CLOEXEC, FD_SETSIZE) : -1;
  if (high < 0) return low;
  close(low);
  return high;
}

struct FreeHeaders {
  void operator()(curl_slist* list) const { libcurl()->slist_free_all(list); }
};

[[noreturn]] void fail_by_code(CURLcode code) {
  const std::string cause = libcurl()->easy_strerror(code);
  switch (code) {
    case CURLE_OUT_OF_MEMORY:
      throw std::bad_alloc();
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      fail<UntrustedCertificate>("{}; SSL_CERT_FILE names the certificates to trust", cause);
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_NOT_BUILT_IN:
    case CURLE_BAD_FUNCTION_ARGUMENT:
      throw PermanentFailure(cause);
    default:
      throw TransientFailure(cause);
  }
}

// One request and its response, without following redirects.
class Exchange {
 public:
  Exchange(const Request& request, const std::string& url, const char* encoding, Response& response,
           const Receiver& receive, Trust trust)
      : timeout_(request.timeout), response_(response), receive_(receive) {
    set(CURLOPT_URL, url.c_str());
    if (!request.range.empty()) set(CURLOPT_RANGE, request.range.c_str());
    set(CURLOPT_ACCEPT_ENCODING, encoding);
    set_transport(request.route, url);
    set_certificates(request.route, trust);
    if (origin_of(url) == origin_of(request.url)) {
      const Route& route = request.route;
      set_headers(route.key.empty() ? route.headers : signed_headers(route, url));
    }
    set(CURLOPT_HEADERFUNCTION, &Exchange::call<&Exchange::on_header>);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Exchange::call<&Exchange::on_body>);
    set(CURLOPT_WRITEDATA, this);
  }

  void run() {
    note_progress();
    const std::optional<CURLcode> code = run_transfer(easy_.get(), deadline_);
    if (code == CURLE_OK) easy_.allow_reuse();
    if (thrown_) std::rethrow_exception(thrown_);
    if (!code) {
      fail<TransientFailure>("the server is silent, or sends under {} bytes a second, for {} s",
                             kMinBytesPerSecond, timeout_.count());
    }
    if (code != CURLE_OK && !has_enough_) fail_by_code(*code);
    if (response_.is_file()) return;
    const char* location = nullptr;
    curl_off_t retry_after = 0;
    curl_.easy_getinfo(easy_.get(), CURLINFO_REDIRECT_URL, &location);
    curl_.easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &retry_after);
    if (location != nullptr) response_.location = location;
    response_.retry_after = std::max(response_.retry_after, static_cast<double>(retry_after));
  }

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    const CURLcode code = curl_.easy_setopt(easy_.get(), option, value);
    if (code != CURLE_OK) fail_by_code(code);
  }

  void set_transport(const Route& route, const std::string& url) {
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    // With one request on a connection at a time, HTTP/2 would only add work.
    set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    set(CURLOPT_USERAGENT, "feedline");
    set(CURLOPT_HTTP_CONTENT_DECODING, 0L);
    set(CURLOPT_BUFFERSIZE, kBufferBytes);
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_QUICK_EXIT, 1L);  // An interrupt does not wait for a name server.
    set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
    // Set these even if they are empty, or libcurl would read the environment while another thread
    // may be changing it.
    set(CURLOPT_PROXY, (url.starts_with("https:") ? route.https_proxy : route.http_proxy).c_str());
    set(CURLOPT_NOPROXY, route.no_proxy.c_str());
  }

  void set_certificates(const Route& route, Trust trust) {
    if (!route.certificate_file.empty()) set(CURLOPT_CAINFO, route.certificate_file.c_str());
    if (trust == Trust::kFile) {
      curl_.easy_setopt(easy_.get(), CURLOPT_CAPATH, nullptr);  // Not every build has the option.
    } else if (!route.certificate_folder.empty()) {
      set(CURLOPT_CAPATH, route.certificate_folder.c_str());
    }
  }

  void set_headers(const Headers& headers) {
    for (const auto& [name, value] : headers) {
      const std::string line = fmt::format("{}: {}", name, value);
      curl_slist* list = curl_.slist_append(headers_.get(), line.c_str());
      if (list == nullptr) throw std::bad_alloc();
      if (!headers_) headers_.reset(list);
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
  }

  // No exception may pass through libcurl.
  template <bool (Exchange::*kHandler)(std::string_view)>
  static size_t call(char* data, size_t /*one*/, size_t size, void* exchange) {
    auto& self = *static_cast<Exchange*>(exchange);
    try {
      self.has_enough_ = !(self.*kHandler)({data, size});
    } catch (...) {
      self.thrown_ = std::current_exception();
    }
    return self.has_enough_ || self.thrown_ ? CURL_WRITEFUNC_ERROR : size;
  }

  void note_progress() {
    deadline_ = Clock::now() + in_ticks(timeout_);
    bytes_since_progress_ = 0;
  }

  bool on_header(std::string_view line) {
    if (response_.status >= 200 && (line == "\r\n" || line == "\n")) note_progress();
    if (!has_body_) response_.parse_line(line);  // Trailers come this way too.
    return true;
  }

  bool on_body(std::string_view piece) {
    has_body_ = true;
    bytes_since_progress_ += static_cast<double>(piece.size());
    if (bytes_since_progress_ >= kMinBytesPerSecond * timeout_.count()) note_progress();
    if (response_.is_file()) return receive_(response_, piece);
    response_.excerpt += piece.substr(0, kExcerptBytes);
    return response_.excerpt.size() < kExcerptBytes;
  }

  const Libcurl& curl_ = *libcurl();
  Seconds timeout_;
  Response& response_;
  const Receiver& receive_;
  // It moves when the headers end, and when the body has grown by the minimum for one timeout.
  Clock::time_point deadline_;
  double bytes_since_progress_ = 0;
  bool has_body_ = false;
  bool has_enough_ = false;
  std::exception_ptr thrown_;
  std::unique_ptr<curl_slist, FreeHeaders> headers_;
  std::scoped_lock<FairSemaphore> slot_{request_slots()};
  // Declared last, since it refers to the other members.
  EasyHandle easy_;
};

// If libcurl is given a folder of certificates, as it is by default, it parses the file of
// certificates again for each connection, which takes far longer than the handshake. So the folder
// is left out until a server needs it.
void exchange(const Request& request, const std::string& url, const char* encoding,
              Response& response, const Receiver& receive) {
  static constinit std::atomic<bool> needs_folder = false;
  try {
    if (!needs_folder)
      return Exchange(request, url, encoding, response, receive, Trust::kFile).run();
  } catch (const UntrustedCertificate&) {  // NOLINT(bugprone-empty-catch): the folder may have it
  }
  Exchange(request, url, encoding, response, receive, Trust::kFileAndFolder).run();
  needs_folder = true;
}

// Google Cloud Storage decodes an object that is stored as gzip, and then ignores Range, unless the
// request accepts gzip. Other servers would compress their response then, so only a second attempt
// accepts it.
void ask_for_stored_bytes(const Request& request, const std::string& url, Response& response,
                          const Receiver& receive) {
  const Receiver unless_transcoded = [&](const Response& answer, std::string_view piece) {
    return !answer.is_transcoded() && receive(answer, piece);
  };
  exchange(request, url, "identity", response, unless_transcoded);
  if (response.is_file() && response.is_transcoded()) {
    exchange(request, url, "gzip", response, receive);
  }
}

// The Hugging Face Hub signs a URL for just the range that is requested. To get a URL that serves
// the whole file, `is_resolving` sends the range only to the server that has the file itself.
Response follow_redirects(const Request& request, std::string url, const Receiver& receive,
                          bool is_resolving = false) {
  const std::string hub = request.url.substr(0, path_start(request.url) + 1);
  Response response;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    const bool hides_range = is_resolving && !request.range.empty() && url.starts_with(hub);
    if (hides_range) {
      Request whole = request;
      whole.range.clear();
      const Receiver wants_none = [](const Response&, std::string_view) { return false; };
      exchange(whole, url, "identity", response, wants_none);
    }
    if (!hides_range || response.is_file()) ask_for_stored_bytes(request, url, response, receive);
    if (response.location.empty()) {
      response.url = std::move(url);
      return response;
    }
    if (url.starts_with("https:") && !response.location.starts_with("https:")) {
      throw PermanentFailure("the server redirects from HTTPS to something less safe");
    }
    url = response.location;
  }
  fail<PermanentFailure>("the server redirects more than {} times", kMaxRedirects);
}

Response get_by_signed_url(const Request& request, const Receiver& receive) {
  uint64_t credentials = 0;
  for (const auto& [name, value] : request.route.headers) credentials = hash(value, credentials);
  const std::string key = fmt::format("{} {:x}", request.url, credentials);
  // A second lookup finds the URL that another request got when the first one expired.
  for (int lookups = 1;; ++lookups) {
    const SignedUrlLookup lookup(key, request.timeout);
    const std::optional<SignedUrl>& known = lookup.found();
    if (!known || known->url == request.url || lookups > 2) {
      Response response = follow_redirects(request, request.url, receive, !known);
      if (response.is_file()) lookup.keep({response.url, response.tag, response.etag});
      return response;
    }
    Response response = follow_redirects(request, known->url, receive);
    const bool is_same_file = response.is_file() && response.etag == known->etag;
    if (is_same_file) response.tag = known->tag;
    if (is_same_file || response.is_transient()) return response;
    lookup.drop();
    if (response.is_file()) return response;
  }
}

}  // namespace

Response http_get(const Request& request, const Receiver& receive) {
  if (request.url.find("/resolve/") != std::string::npos)
    return get_by_signed_url(request, receive);
  return follow_redirects(request, request.url, receive);
}

}  // namespace feedline::remote
