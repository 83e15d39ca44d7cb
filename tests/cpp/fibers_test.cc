// Fibers, and the HTTP requests that wait on them.

#include "core/threads/fibers.h"

#include <fmt/format.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <atomic>
#include <latch>
#include <map>
#include <set>
#include <thread>

#include "core/threads/interrupt.h"
#include "feedline/feedline.h"
#include "io/file.h"
#include "io/http/libcurl.h"
#include "io/read_monitor.h"
#include "io/remote/client.h"
#include "support.h"

namespace feedline::test {
namespace {

using namespace std::chrono_literals;

TEST(Fibers, ManyWaitAtOnceOnFewThreads) {
  constexpr int kFibers = 100;
  std::mutex mutex;
  Condition all_arrived;
  int arrived = 0;
  std::set<std::thread::id> threads;
  std::latch ended(kFibers);
  FiberPool pool("test", 2, 1);
  for (int i = 0; i < kFibers; ++i) {
    pool.start([&] {
      std::unique_lock lock(mutex);
      threads.insert(std::this_thread::get_id());
      if (++arrived == kFibers) all_arrived.notify_all();
      while (arrived < kFibers) all_arrived.wait(lock);
      ended.count_down();
    });
  }
  ended.wait();
  pool.finish(std::nullopt);
  EXPECT_EQ(threads.size(), 2);
}

TEST(Fibers, EachKeepsItsExceptionAndItsLocalsWhileItWaits) {
  constexpr int kFibers = 20;
  std::latch ended(kFibers);
  FiberPool pool("test", 1, 1);
  for (int i = 0; i < kFibers; ++i) {
    pool.start([&ended, i] {
      int checks = 0;
      const InterruptScope scope([&] { ++checks; });
      fiber_local() = &checks;
      try {
        try {
          throw Error(std::to_string(i));
        } catch (const Error&) {
          sleep_interruptibly(1ms * (i % 5));
          throw;
        }
      } catch (const Error& error) {
        EXPECT_EQ(error.what(), std::to_string(i));
      }
      checks = 0;
      check_interrupt();
      EXPECT_EQ(checks, 1);
      EXPECT_EQ(fiber_local(), &checks);
      ended.count_down();
    });
  }
  ended.wait();
}

TEST(Fibers, BlockingCallsOverlapAndThrowToTheirCallers) {
  constexpr int kFibers = 8;
  std::latch all_blocked(kFibers);
  std::latch ended(kFibers);
  FiberPool pool("test", 1, kFibers);
  const auto block = [&] {
    EXPECT_FALSE(is_on_fiber());
    all_blocked.arrive_and_wait();
    throw DataError("it is bad");
  };
  for (int i = 0; i < kFibers; ++i) {
    pool.start([&] {
      EXPECT_THROW(run_blocking(block), DataError);
      ended.count_down();
    });
  }
  ended.wait();
  EXPECT_EQ(pool.threads(), 1 + kFibers);
}

TEST(Fibers, FinishingInterruptsFibersAndTheirBlockingCalls) {
  std::latch started(2);
  std::atomic<int> interrupted = 0;
  const auto sleep = [&] {
    started.count_down();
    sleep_interruptibly(1h);
  };
  FiberPool pool("test", 1, 1);
  for (const bool blocks : {false, true}) {
    pool.start([&, blocks] {
      try {
        blocks ? run_blocking(sleep) : sleep();
      } catch (const Error&) {
        ++interrupted;
      }
    });
  }
  started.wait();
  pool.finish(std::nullopt);
  EXPECT_EQ(interrupted, 2);
}

TEST(ReadMonitor, OnlyAWaitForTheFileCountsWhereAFileIsRead) {
  const TemporaryFolder folder;
  folder.write("file", std::string(100'000, 'x'));
  const std::string path = folder.path() + "/file";
  const auto has_waited = [](const auto& read) {
    const ReadMonitor monitor(true);
    read();
    return monitor.has_waited();
  };
  const auto block = [] { std::this_thread::sleep_for(1ms); };
  // The kernel may evict a page at any time, so a few attempts are allowed.
  int waits = 0;
  for (int attempt = 0; attempt < 20; ++attempt) {
    waits += static_cast<int>(has_waited([&] { block(), read_file(path), block(); }));
  }
  EXPECT_LT(waits, 10);
  EXPECT_TRUE(has_waited(block));
  EXPECT_TRUE(has_waited([&] {
    const FileWaitCounter counter;
    block();
  }));
}

/// An HTTP server on loopback, with one thread. The file /N holds the digits of N.
class NumberServer {
 public:
  NumberServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener_.get(), generic, size), 0);
    EXPECT_EQ(listen(listener_.get(), 2048), 0);
    getsockname(listener_.get(), generic, &size);
    url = fmt::format("http://127.0.0.1:{}/", ntohs(address.sin_port));
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) serve();
    });
  }

  std::string url;
  /// It answers nothing until it has this many requests open.
  std::atomic<int> hold_until = 0;
  std::atomic<int> open_requests = 0;
  /// If set, the first request for some files fails, and others are redirected.
  std::atomic<bool> is_troubled = false;

 private:
  struct Peer {
    Descriptor socket;
    std::string request = {};

    bool is_asking() const { return request.ends_with("\r\n\r\n"); }
  };

  void serve() {
    std::vector<pollfd> watched{{listener_.get(), POLLIN, 0}};
    for (const auto& [number, peer] : peers_) watched.push_back({number, POLLIN, 0});
    poll(watched.data(), watched.size(), 5);
    for (const pollfd& ready : std::span(watched).subspan(1)) {
      if (ready.revents != 0) receive(ready.fd);
    }
    while (Descriptor accepted{accept(listener_.get(), nullptr, nullptr)}) {
      const int number = accepted.get();
      peers_.emplace(number, Peer{std::move(accepted)});
    }
    open_requests = static_cast<int>(
        std::ranges::count_if(peers_, [](const auto& entry) { return entry.second.is_asking(); }));
    if (open_requests < hold_until) return;
    hold_until = 0;
    for (auto& [number, peer] : peers_) {
      if (!peer.is_asking()) continue;
      const std::string reply = reply_to(std::exchange(peer.request, ""));
      send(number, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  void receive(int socket) {
    std::array<char, 1024> bytes{};
    const ssize_t count = recv(socket, bytes.data(), bytes.size(), 0);
    count > 0 ? void(peers_.at(socket).request.append(bytes.data(), count))
              : void(peers_.erase(socket));
  }

  std::string reply_to(const std::string& request) {
    const int file = std::stoi(request.substr(std::string_view("GET /").size()));
    const std::string body = std::to_string(file);
    std::string status = "200 OK";
    if (is_troubled && file % 10 < 2 && troubled_.insert(file).second) {
      status = file % 10 == 1 ? "503 Busy" : "302 Found\r\nLocation: /" + body;
    }
    return fmt::format("HTTP/1.1 {}\r\nContent-Length: {}\r\n\r\n{}", status, body.size(), body);
  }

  Descriptor listener_{socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0)};
  std::map<int, Peer> peers_;
  std::set<int> troubled_;
  std::jthread thread_;
};

/// Leaves every read to libcurl.
class PlainClient final : public remote::Client {
 public:
  PlainClient(std::string url, std::atomic<int>& routes) : url_(std::move(url)), routes_(routes) {}

  remote::Route route(const remote::Address& /*address*/, int64_t /*refused*/) override {
    ++routes_;
    run_blocking([] { std::this_thread::sleep_for(20ms); });
    return {.prefix = url_, .base = url_};
  }

  void check_scheme(const std::string& /*url*/) override {}
  std::optional<RemoteFile> find(const remote::Address& /*address*/) override { return {}; }
  std::optional<RemoteFile> find_for_read(const remote::Address& /*file*/) override { return {}; }
  void list(const remote::Address&, bool, const RemoteStorage::Visitor&) override {}
  void renew(const remote::Address& /*address*/) override {}
  Array read(const remote::Address&, int64_t, int64_t) override { throw Error("it has a route"); }
  void forget_signed_urls() override {}
  void announce_wait(const std::string& /*url*/) override {}

 private:
  std::string url_;
  std::atomic<int>& routes_;
};

class NumberFiles final : public Source {
 public:
  explicit NumberFiles(const std::string& url) : root_(absolute_folder("NumberFiles", url)) {}

  int64_t size() const override { return 1024; }
  Sample read(int64_t index) const override {
    return {{"digits", {Kind::kBytes, read_file(root_ + std::to_string(index))}}};
  }
  bool reads_storage() const override { return true; }

 private:
  std::string root_;
};

class Requests : public testing::Test {
 protected:
  void SetUp() override {
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = std::max<rlim_t>(limit.rlim_cur, 4096);
    if (remote::libcurl() == nullptr || setrlimit(RLIMIT_NOFILE, &limit) != 0) {
      GTEST_SKIP() << "it needs libcurl, and 4,096 descriptors";
    }
    set_remote_storage(remote::make_storage(std::make_unique<PlainClient>(server_.url, routes_)));
  }
  void TearDown() override { set_remote_storage(nullptr); }

  Loader make(std::optional<double> timeout = std::nullopt) const {
    Settings settings{.batch_size = 256, .threads = 2};
    settings.timeout = timeout;
    return {std::make_shared<NumberFiles>(server_.url), {}, settings};
  }

  static void check_epoch(Loader& loader) {
    int64_t next = 0;
    for (const Batch& batch : loader) {
      for (const Array& digits : batch["digits"].items) {
        ASSERT_EQ(std::string(digits.data<char>(), digits.size()), std::to_string(next++));
      }
    }
    EXPECT_EQ(next, 1024);
  }

  NumberServer server_;
  std::atomic<int> routes_ = 0;
};

TEST_F(Requests, HundredsAreInFlightThroughRetriesAndRedirects) {
  server_.hold_until = 500;
  server_.is_troubled = true;
  Loader loader = make();
  check_epoch(loader);
  EXPECT_LE(loader.stats()["fetch_threads"].as_int(), 2);
  EXPECT_LE(routes_, 2);
}

TEST_F(Requests, ClosingALoaderEndsItsRequests) {
  server_.hold_until = INT32_MAX;
  Loader stuck = make(0.01);
  while (server_.open_requests < 100) EXPECT_THROW(stuck.peek(), Error);
  stuck.close();
  while (server_.open_requests > 0) std::this_thread::sleep_for(1ms);
  server_.hold_until = 0;
  Loader loader = make();
  check_epoch(loader);
}

}  // namespace
}  // namespace feedline::test
