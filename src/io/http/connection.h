#pragma once

#include <memory>

#include "io/http/libcurl.h"

namespace feedline::remote {

/// libcurl's handles for one request at a time, with the sockets that they keep open.
struct Connection {
  Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  CURL* easy = nullptr;
  /// Only libcurl's multi interface can stop waiting in less than a second.
  CURLM* multi = nullptr;
  /// Set by the borrower after a clean transfer. After a broken one, libcurl 7.88 rejects some
  /// options.
  bool is_reusable = false;
};

/// Returns a reusable connection to the idle pool, and closes any other.
struct ReturnConnection {
  void operator()(Connection* connection) const;
};
using BorrowedConnection = std::unique_ptr<Connection, ReturnConnection>;

/// Returns the most recently used idle connection, or a new one. Its options are unset. The caller
/// must hold one of the `request_slots`, which therefore also limit the idle connections.
BorrowedConnection borrow_connection();

void close_idle_connections();

}  // namespace feedline::remote
