#pragma once

// clang-format off: jpeglib.h needs size_t and FILE.
#include <jpeglib.h>
#include <cstdio>
// clang-format on

#include <array>
#include <csetjmp>

namespace feedline::jpeg {

/// libjpeg reports an error by a function that must not return, and exceptions may not pass
/// through C. So every call goes through `attempt`.
struct ErrorTrap {
  jpeg_error_mgr manager{};
  std::jmp_buf exit{};
  std::array<char, JMSG_LENGTH_MAX> message{};

  ErrorTrap() {
    jpeg_std_error(&manager);
    manager.error_exit = raise_error;
    manager.emit_message = [](j_common_ptr, int) {};
  }

  [[noreturn]] static void raise_error(j_common_ptr info) {
    auto* trap = reinterpret_cast<ErrorTrap*>(info->err);
    info->err->format_message(info, trap->message.data());
    std::longjmp(trap->exit, 1);
  }

  /// Runs `calls`, and returns whether it finished without an error. `calls` must hold nothing that
  /// has a destructor.
  template <typename Calls>
  bool attempt(Calls calls) {
    if (setjmp(exit) != 0) return false;
    calls();
    return true;
  }
};

}  // namespace feedline::jpeg
