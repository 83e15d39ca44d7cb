// Measures the time that the loader's always-on statistics add to one sample.

#include <benchmark/benchmark.h>

#include "runtime/busy_time.h"
#include "runtime/sample_counts.h"

namespace {

using namespace feedline;

/// Does the same bookkeeping for one sample as a worker thread does.
void keep_statistics(benchmark::State& state) {
  static BusyTime busy;
  SampleCounts batch;
  for ([[maybe_unused]] const auto _ : state) {
    Clock::time_point since = Clock::now();
    busy.add(Activity::kRead, since);
    busy.add(Activity::kOperators, since);
    busy.add(Activity::kPixels, since);
    SampleCounts sample{.read_bytes = 1};
    benchmark::DoNotOptimize(sample);
    batch += sample;
  }
  benchmark::DoNotOptimize(batch);
}

BENCHMARK(keep_statistics)->Threads(1)->Threads(2);

}  // namespace

BENCHMARK_MAIN();
