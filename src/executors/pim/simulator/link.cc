#include "executors/pim/simulator/link.h"

#include <algorithm>
#include <cmath>

namespace feedline::pim {
namespace {

constexpr double kGigabyte = 1e9;
constexpr double kGibibyte = 1 << 30;
constexpr double kLaunchSeconds = 0.3e-3;

/// The fast or the slow end of the published measurements. Rates are in bytes per second.
struct Measured {
  double one_dpu;
  double one_rank;
  /// The rates of 32 ranks, with 4 KiB and with 256 KiB per DPU.
  double many_ranks_short;
  double many_ranks_long;
  double many_ranks_latency;
};

constexpr double kOneRankLatency = 0.1e-3;
constexpr Measured kFastTo{0.56 * kGigabyte, 3.6 * kGigabyte, 7 * kGibibyte, 21 * kGibibyte,
                           0.5e-3};
constexpr Measured kSlowTo{0.56 * kGigabyte, 1.2 * kGigabyte, 2 * kGibibyte, 9 * kGibibyte, 1.1e-3};
constexpr Measured kFastFrom{0.11 * kGigabyte, 1.9 * kGigabyte, 4 * kGibibyte, 12 * kGibibyte,
                             0.5e-3};
constexpr Measured kSlowFrom{0.11 * kGigabyte, 1.6 * kGigabyte, 4 * kGibibyte, 10 * kGibibyte,
                             1.1e-3};

/// Interpolates between two points on logarithmic axes. Outside them, the result is constant.
double interpolate(double x, double x0, double y0, double x1, double y1) {
  return y0 * std::pow(y1 / y0, std::log(std::clamp(x, x0, x1) / x0) / std::log(x1 / x0));
}

double seconds(const Transfers& transfers, int64_t bytes, const Measured& measured, double ranks) {
  if (transfers.count == 0) return 0;
  const auto count = static_cast<double>(transfers.count);
  const auto lengths = static_cast<double>(transfers.length_bytes);
  const double many_ranks = interpolate(lengths / count, 4 << 10, measured.many_ranks_short,
                                        256 << 10, measured.many_ranks_long);
  const double rate = interpolate(ranks, 1, measured.one_rank, 32, many_ranks);
  const double latency = interpolate(ranks, 1, kOneRankLatency, 32, measured.many_ranks_latency);
  return count / ranks * latency +
         std::max(static_cast<double>(bytes) / rate, lengths / ranks / measured.one_dpu);
}

}  // namespace

void Transfers::add(int64_t length, int dpus, int rank_size, int64_t useful) {
  ++count;
  useful_bytes += useful;
  padded_bytes += length * dpus;
  bus_bytes += length * std::min(8 * dpus, rank_size);
  length_bytes += length;
}

Transfers& Transfers::operator+=(const Transfers& other) {
  count += other.count;
  useful_bytes += other.useful_bytes;
  padded_bytes += other.padded_bytes;
  bus_bytes += other.bus_bytes;
  length_bytes += other.length_bytes;
  return *this;
}

Traffic& Traffic::operator+=(const Traffic& other) {
  to_dpus += other.to_dpus;
  from_dpus += other.from_dpus;
  program_loads += other.program_loads;
  launches += other.launches;
  return *this;
}

Seconds link_seconds(const Traffic& traffic, int ranks) {
  const double launches = static_cast<double>(traffic.launches) / ranks * kLaunchSeconds;
  Seconds total{launches, launches};
  const auto add = [&](const Transfers& transfers, const Measured& fast, const Measured& slow) {
    total.low += seconds(transfers, transfers.padded_bytes, fast, ranks);
    total.high += seconds(transfers, transfers.bus_bytes, slow, ranks);
  };
  add(traffic.to_dpus, kFastTo, kSlowTo);
  add(traffic.program_loads, kFastTo, kSlowTo);
  add(traffic.from_dpus, kFastFrom, kSlowFrom);
  return total;
}

}  // namespace feedline::pim
