#include "executors/remote/local_socket.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "core/fail.h"

namespace feedline {
namespace {

// With room for a few images, a worker goes on while they are read. The kernel may allow less.
constexpr int kSocketBufferBytes = 4 << 20;

bool receive_exactly(const Descriptor& socket, void* into, size_t bytes) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t count =
        recv(socket.get(), static_cast<char*>(into) + done, bytes - done, MSG_WAITALL);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(count, 0);
  }
  return true;
}

[[noreturn]] void fail_to_start_worker() {
  fail<Error>("Loader: cannot start a worker process: {}", std::generic_category().message(errno));
}

}  // namespace

bool send_message(const Descriptor& socket, const Array& message) {
  int64_t size = message.size();
  std::array<iovec, 2> parts{{{&size, sizeof size}, {message.data(), message.byte_size()}}};
  while (parts[1].iov_len > 0) {
    const msghdr header{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    const ssize_t count = sendmsg(socket.get(), &header, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    size_t left = std::max<ssize_t>(count, 0);
    for (iovec& part : parts) {
      const size_t sent = std::min(left, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + sent, part.iov_len - sent};
      left -= sent;
    }
  }
  return true;
}

std::optional<Array> receive_message(const Descriptor& socket) {
  int64_t size = 0;
  if (!receive_exactly(socket, &size, sizeof size)) return std::nullopt;
  Array message(DType::kUint8, {size});
  if (!receive_exactly(socket, message.data(), message.byte_size())) return std::nullopt;
  return message;
}

Descriptor send_new_socket(const Descriptor& carrier, int32_t number) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) fail_to_start_worker();
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  for (const int end : ends) {
    setsockopt(end, SOL_SOCKET, SO_SNDBUF, &kSocketBufferBytes, sizeof kSocketBufferBytes);
  }

  iovec body{&number, sizeof number};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  const msghdr header{.msg_iov = &body,
                      .msg_iovlen = 1,
                      .msg_control = control.data(),
                      .msg_controllen = control.size()};
  cmsghdr* rights = CMSG_FIRSTHDR(&header);
  *rights = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  std::memcpy(CMSG_DATA(rights), &ends[1], sizeof(int));
  while (sendmsg(carrier.get(), &header, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) fail_to_start_worker();
  }
  return ours;
}

}  // namespace feedline
