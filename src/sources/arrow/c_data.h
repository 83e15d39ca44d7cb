#pragma once

#include <cstdint>

namespace feedline::arrow {

/// An array of the Arrow C Data Interface, whose layout is fixed by its specification.
struct CArray {
  int64_t length = 0;
  int64_t null_count = 0;
  int64_t offset = 0;
  int64_t n_buffers = 0;
  int64_t n_children = 0;
  const void** buffers = nullptr;
  CArray** children = nullptr;
  CArray* dictionary = nullptr;
  void (*release)(CArray*) = nullptr;
  void* private_data = nullptr;
};

}  // namespace feedline::arrow
