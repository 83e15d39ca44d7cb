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
  /// Only this interface can stop waiting in less than a second.
  CURLM* multi = nullptr;
  /// The borrower says so. After a broken transfer, libcurl 7.88 refuses some options.
  bool is_reusable = false;
};

struct ReturnConnection {
  void operator()(Connection* connection) const;
};
using BorrowedConnection = std::unique_ptr<Connection, ReturnConnection>;

/// The one that was used last, or a new one. Its options are unset. The caller holds one of the
/// `request_slots`, which therefore bound the idle connections too.
BorrowedConnection borrow_connection();

void close_idle_connections();

}  // namespace feedline::remote
