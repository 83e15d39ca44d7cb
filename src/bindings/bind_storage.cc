#include <atomic>
#include <mutex>

#include "bindings/bind.h"
#include "bindings/gil.h"
#include "core/fail.h"
#include "core/message.h"
#include "core/threads/fibers.h"
#include "io/file.h"
#include "io/http/response.h"
#include "io/remote/client.h"
#include "io/remote/request_slots.h"
#include "io/remote/retry.h"

// Implements the engine's `remote::Client` by calling fsspec in Python.

namespace feedline::python {
namespace {

using remote::Address;
using remote::Route;

nb::object call(nb::handle function, const nb::tuple& arguments) {
  nb::object result = nb::steal(
      surviving_shutdown([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
  if (!result.is_valid()) throw nb::python_error();
  return result;
}

[[noreturn]] void throw_outcome(const std::string& kind, const std::string& cause, double pause) {
  if (kind == "missing") remote::fail_as_missing();
  if (kind == "memory") throw std::bad_alloc();
  if (kind == "setting") throw ConfigError(cause);
  if (kind == "refusal") throw remote::AccessDenied(cause);
  if (kind == "denial") throw remote::AccessDenied(cause, true);
  if (kind == "transient") throw remote::TransientFailure(cause, pause);
  throw remote::PermanentFailure(cause);
}

// Converts a tuple of (size, tag, is_gzip).
RemoteFile to_file(nb::handle file) {
  return {nb::cast<int64_t>(file[0]), remote::version_of(to_string(file[1])),
          nb::cast<bool>(file[2])};
}

Route to_route(nb::handle given) {
  const auto text = [&](const char* name) { return to_string(given.attr(name)); };
  Route route{.prefix = text("prefix"),
              .base = text("base"),
              .query = text("query"),
              .spelling = static_cast<Route::Spelling>(nb::cast<int>(given.attr("spelling"))),
              .key = text("key"),
              .secret = text("secret"),
              .region = text("region"),
              .certificate_file = text("certificate_file"),
              .certificate_folder = text("certificate_folder"),
              .http_proxy = text("http_proxy"),
              .https_proxy = text("https_proxy"),
              .no_proxy = text("no_proxy"),
              .session = nb::cast<int64_t>(given.attr("session"))};
  for (const auto [name, value] : nb::cast<nb::dict>(given.attr("headers"))) {
    route.headers[to_string(name)] = to_string(value);
    if (to_string(value).find_first_of("\r\n") != std::string::npos) {
      throw remote::PermanentFailure("a token or a header has a line break in it");
    }
  }
  return route;
}

class PythonClient final : public remote::Client {
 public:
  explicit PythonClient(nb::handle start) : start_(start.inc_ref()) {}

  void check_scheme(const std::string& url) override { run_for_effect("check", {url}); }

  std::optional<RemoteFile> find(const Address& address) override {
    return find_by("find", address);
  }

  std::optional<RemoteFile> find_for_read(const Address& address) override {
    return find_by("find_for_read", address);
  }

  void list(const Address& folder, bool is_deep, const RemoteStorage::Visitor& visit) override {
    std::vector<std::pair<std::string, RemoteFile>> files;
    request([&] {
      for (const nb::handle entry : nb::cast<nb::list>(run("list", folder, is_deep))) {
        files.emplace_back(to_string(entry[0]), to_file(entry[1]));
      }
    });
    for (const auto& [name, file] : files) visit(name, file);
  }

  Route route(const Address& address, int64_t refused_session) override {
    Route route;
    request([&] { route = to_route(run("route", address, refused_session)); });
    return route;
  }

  void renew(const Address& address) override { run_for_effect("renew", address); }

  Array read(const Address& address, int64_t offset, int64_t count) override {
    Array array;
    request([&] {
      const auto bytes = nb::cast<nb::bytes>(run("read", address, offset, count));
      array = Array::from_bytes({bytes.c_str(), bytes.size()});
    });
    return array;
  }

  void forget_signed_urls() override { ++openings_; }
  void announce_wait(const std::string& url) override { run_for_effect("announce", {url}); }

 private:
  static void with_gil(const std::function<void()>& body) {
    run_blocking([&] {
      const HoldGil held;
      body();
    });
  }

  // Runs an operation that makes requests. It waits for the semaphores before it takes the GIL.
  void request(const std::function<void()>& operation) {
    const std::lock_guard client_slot(client_slots_);
    const std::lock_guard request_slot(remote::request_slots());
    with_gil(operation);
  }

  std::optional<RemoteFile> find_by(const char* operation, const Address& address) {
    std::optional<RemoteFile> file;
    request([&] {
      if (const nb::object found = run(operation, address); !found.is_none()) file = to_file(found);
    });
    return file;
  }

  void run_for_effect(const char* operation, const Address& address) {
    with_gil([&] { run(operation, address); });
  }

  // Python runs the operation on another thread, since a client that waits for a server cannot be
  // interrupted. This thread polls for the outcome.
  template <typename... Arguments>
  nb::object run(const char* operation, const Address& address, Arguments... arguments) {
    const auto text = [](std::string_view part) { return to_python(part); };
    const nb::tuple parts = nb::make_tuple(text(address.url), text(address.login),
                                           text(address.query), address.is_foreign);
    const nb::object wait =
        call(start_, nb::make_tuple(operation, parts, openings_.load(), arguments...));
    while (true) {
      const nb::object outcome =
          call(wait, nb::make_tuple(remote::Seconds(kInterruptInterval).count()));
      if (outcome.is_none()) {
        without_gil(check_interrupt);
      } else if (const std::string kind = to_string(outcome[0]); kind != "done") {
        throw_outcome(kind, to_string(outcome[1]), nb::cast<double>(outcome[2]));
      } else {
        return outcome[1];
      }
    }
  }

  nb::handle start_;  // Never released, since a worker thread may outlive the module.
  std::atomic<int64_t> openings_ = 0;
  // The limit equals the size of the clients' connection pools. Waiting inside a pool would look
  // like a silent server.
  remote::FairSemaphore client_slots_{[] { return int64_t{64}; }};
};

template <std::string (*kRule)(std::string_view)>
nb::bytes apply_to_bytes(const nb::bytes& text) {
  const std::string result = kRule({text.c_str(), text.size()});
  return nb::bytes(result.data(), result.size());
}

nb::object to_absolute_folder(nb::handle owner, nb::handle path) {
  const std::string name = to_string(owner);
  const std::string text = to_string(path);
  return to_python(interruptibly([&] { return Value(absolute_folder(name, text)); }));
}

nb::object list_url(nb::handle folder, bool is_deep) {
  const std::string url = to_string(folder);
  return to_python(interruptibly([&] {
    List names;
    remote_storage().list(url, is_deep, [&](std::string_view name, const RemoteFile&) {
      names.emplace_back(std::string(name));
    });
    return Value(std::move(names));
  }));
}

nb::bytes read_whole_file(nb::handle owner, nb::handle file) {
  const std::string name = to_string(owner);
  const std::string path = to_string(file);
  const Array content = interruptibly([&] {
    try {
      return read_file(path);
    } catch (const DataError& error) {
      fail<ConfigError>("{}: cannot read {}: {}", name, path, error.reason());
    }
  });
  return nb::bytes(content.bytes().data(), content.bytes().size());
}

}  // namespace

void bind_storage(nb::module_& module) {
  module.def("absolute_folder", to_absolute_folder);
  module.def("list_url", list_url);
  module.def("read_file", read_whole_file);
  module.def("redacted", apply_to_bytes<redacted>);
  module.def("printable", apply_to_bytes<printable>);
  module.def("set_remote_client", [](nb::handle start) {
    set_remote_storage(remote::make_storage(std::make_unique<PythonClient>(start)));
  });
}

}  // namespace feedline::python
