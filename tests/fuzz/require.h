#pragma once

#include <cstdio>
#include <cstdlib>

namespace feedline::fuzz {

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "not so: %s\n", what);
  std::abort();
}

}  // namespace feedline::fuzz
