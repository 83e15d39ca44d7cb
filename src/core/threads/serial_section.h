#pragma once

// benchmarks/micro/serial_time.cc defines this. In any other process it is null.
extern "C" [[gnu::weak, gnu::visibility("default")]] void feedline_count_serial(int change);

namespace feedline {

/// Marks work for the benchmark of serial time. Sections may be nested.
template <int kChange>
class MarkedSection {
 public:
  MarkedSection() {
    if (feedline_count_serial != nullptr) feedline_count_serial(kChange);
  }
  MarkedSection(const MarkedSection&) = delete;
  MarkedSection& operator=(const MarkedSection&) = delete;
  ~MarkedSection() {
    if (feedline_count_serial != nullptr) feedline_count_serial(-kChange);
  }
};

/// Work on a whole batch that only one thread can do.
using SerialSection = MarkedSection<1>;
/// A part of such work that other threads can help with.
using ParallelSection = MarkedSection<-1>;

}  // namespace feedline
