#include "io/http/signature.h"

#include <fmt/format.h>

#include <chrono>

#include "io/http/sha256.h"

namespace feedline::remote {
namespace {

constexpr std::string_view kAlgorithm = "AWS4-HMAC-SHA256";
constexpr std::string_view kHashOfNoBody =
    "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

std::string in_hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned char byte : bytes) text += {kDigits[byte >> 4], kDigits[byte & 15]};
  return text;
}

// Returns the time as in 20130524T000000Z. It avoids gmtime, whose lock a forked child may find
// taken.
std::string time_now() {
  using namespace std::chrono;
  const auto now = floor<seconds>(system_clock::now());
  const year_month_day date(floor<days>(now));
  const hh_mm_ss time(now - floor<days>(now));
  return fmt::format("{:04}{:02}{:02}T{:02}{:02}{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     time.hours().count(), time.minutes().count(), time.seconds().count());
}

std::string_view host_of(std::string_view origin) {
  const std::string_view usual_port = origin.starts_with("https:") ? ":443" : ":80";
  if (origin.ends_with(usual_port)) origin.remove_suffix(usual_port.size());
  return origin.substr(origin.find("://") + 3);
}

}  // namespace

Headers signed_headers(const Route& route, std::string_view url) {
  const std::string_view origin = origin_of(url);
  const std::string time = time_now();
  const std::string day = time.substr(0, 8);
  Headers headers = route.headers;
  headers["host"] = host_of(origin);
  headers["x-amz-content-sha256"] = kHashOfNoBody;
  headers["x-amz-date"] = time;

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    lines.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
  }
  const std::string request =
      fmt::format("GET\n{}\n\n{}\n{}\n{}", url.substr(origin.size()), lines, names, kHashOfNoBody);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, route.region);
  const std::string statement =
      fmt::format("{}\n{}\n{}\n{}", kAlgorithm, time, scope, in_hex(sha256(request)));

  std::string key = "AWS4" + route.secret;
  for (const char* part : {day.c_str(), route.region.c_str(), "s3", "aws4_request"}) {
    key = hmac_sha256(key, part);
  }
  headers["authorization"] =
      fmt::format("{} Credential={}/{}, SignedHeaders={}, Signature={}", kAlgorithm, route.key,
                  scope, names, in_hex(hmac_sha256(key, statement)));
  return headers;
}

}  // namespace feedline::remote
