#include "io/http/connection.h"

#include <utility>
#include <vector>

#include "core/threads/process.h"
#include "io/remote/failures.h"
#include "io/remote/state_lock.h"

namespace feedline::remote {
namespace {

constexpr size_t kMaxIdle = 128;
// One socket is for a server, and one for the host that it redirects to. libcurl adds two
// descriptors.
constexpr long kSocketsKept = 2;

struct Pool {
  ForkDetector process;
  std::vector<Connection*> idle;
};

// The caller must hold `lock_remote_state`. The pool is never destroyed, since a worker thread may
// outlive the program's statics.
std::vector<Connection*>& idle_connections() {
  static auto* const kPool = new Pool();
  // A forked child must neither use its parent's sockets nor shut them down.
  if (kPool->process.forked()) *kPool = {};
  return kPool->idle;
}

}  // namespace

Connection::Connection() : easy(libcurl()->easy_init()), multi(libcurl()->multi_init()) {
  if (multi != nullptr) libcurl()->multi_setopt(multi, CURLMOPT_MAXCONNECTS, kSocketsKept);
}

Connection::~Connection() {
  libcurl()->easy_cleanup(easy);
  libcurl()->multi_cleanup(multi);
}

void ReturnConnection::operator()(Connection* connection) const {
  std::unique_ptr<Connection> owned(connection);
  libcurl()->multi_remove_handle(connection->multi, connection->easy);
  if (!std::exchange(connection->is_reusable, false)) return;
  libcurl()->easy_reset(connection->easy);
  const auto lock = lock_remote_state();
  std::vector<Connection*>& idle = idle_connections();
  if (idle.size() < kMaxIdle) idle.push_back(owned.release());
}

BorrowedConnection borrow_connection() {
  {
    const auto lock = lock_remote_state();
    if (std::vector<Connection*>& idle = idle_connections(); !idle.empty()) {
      BorrowedConnection last(idle.back());
      idle.pop_back();
      return last;
    }
  }
  auto fresh = std::make_unique<Connection>();
  if (fresh->easy == nullptr || fresh->multi == nullptr)
    throw TransientFailure("libcurl cannot start");
  return BorrowedConnection(fresh.release());
}

void close_idle_connections() {
  std::vector<Connection*> idle;
  {
    const auto lock = lock_remote_state();
    idle.swap(idle_connections());
  }
  for (const Connection* connection : idle) delete connection;
}

}  // namespace feedline::remote
