// The simulator against times that others measured on real DPUs. Each test prints its figures.

#include <fmt/format.h>

#include <fstream>
#include <numeric>
#include <sstream>

#include "executors/pim/simulator/chip.h"
#include "executors/pim/simulator/link.h"
#include "pim/small_tasks.h"
#include "pim_support.h"
#include "support.h"

namespace feedline::test {
namespace {

struct Timing {
  int dpus = 0;
  uint32_t size = 0;
  double kernel_ms = 0;
  double to_dpus_ms = 0;
  double from_dpus_ms = 0;
};

std::vector<Timing> hardware_timings(const std::string& benchmark) {
  const auto folder = shared_data("");
  if (folder.empty()) return {};
  std::ifstream file(folder / "upmem-timings.csv");
  std::vector<Timing> timings;
  for (std::string line; std::getline(file, line);) {
    std::ranges::replace(line, ',', ' ');
    std::string name;
    Timing row;
    std::istringstream(line) >> name >> row.dpus >> row.size >> row.kernel_ms >> row.to_dpus_ms >>
        row.from_dpus_ms;
    if (name == benchmark) timings.push_back(row);
  }
  if (timings.empty() && std::getenv("CI") != nullptr) ADD_FAILURE() << "no upmem-timings.csv";
  return timings;
}

std::vector<uint32_t> random_words(size_t count, int64_t limit) {
  Random random(1, 0, 0, 0);
  std::vector<uint32_t> words(count);
  for (uint32_t& word : words) word = random.below(limit);
  return words;
}

double modelled_ms(std::string_view program, uint32_t size, uint32_t argument,
                   const std::vector<uint32_t>& input, const std::vector<uint32_t>& expected) {
  const pim::Pass pass{.program = program,
                       .parameters = as_bytes({size, argument}),
                       .output_bytes = 4 * std::ssize(expected)};
  std::vector<uint8_t> output;
  const auto counters = run_task(task_of(as_bytes(input), {pass}, output), Engine::kSimulated);
  EXPECT_TRUE(output == as_bytes(expected)) << program << " computes something else";
  return 1e3 * static_cast<double>(counters.cycles) / pim::kClockHertz;
}

double add_vectors(uint32_t count, uint32_t tasklets) {
  const auto input = random_words(2 * count, 1 << 30);
  std::vector<uint32_t> sums(count);
  for (uint32_t i = 0; i < count; ++i) sums[i] = input[i] + input[count + i];
  return modelled_ms("prim_va", 4 * count, tasklets, input, sums);
}

double sum_vector(uint32_t count) {
  const auto input = random_words(2 * count, int64_t{1} << 32);
  uint64_t sum = 0;
  for (uint32_t i = 0; i < count; ++i) sum += uint64_t{input[2 * i + 1]} << 32 | input[2 * i];
  return modelled_ms("prim_red", 8 * count, 0, input,
                     {static_cast<uint32_t>(sum), static_cast<uint32_t>(sum >> 32)});
}

double count_values(uint32_t count) {
  const auto input = random_words(count, 4096);
  std::vector<uint32_t> histogram(256);
  for (const uint32_t value : input) ++histogram[value / 16];
  return modelled_ms("prim_hst", 4 * count, 256, input, histogram);
}

double multiply_matrix(uint32_t rows) {
  const auto input = random_words((rows + 1) * 64, 50);
  std::vector<uint32_t> products(rows);
  for (uint32_t row = 0; row < rows; ++row) {
    products[row] = std::inner_product(&input[0], &input[64], &input[(row + 1) * 64], 0U);
  }
  return modelled_ms("prim_gemv", rows, 64, input, products);
}

/// Runs the size that was measured on one DPU, where the launch's own time matters least.
void expect_close_to_hardware(const std::string& benchmark, double (*model)(uint32_t)) {
  const auto timings = hardware_timings(benchmark);
  if (timings.empty()) GTEST_SKIP() << "needs upmem-timings.csv";
  const auto row = std::ranges::find(timings, 1, &Timing::dpus);
  ASSERT_NE(row, timings.end());
  const double modelled = model(row->size);
  const double error = modelled / row->kernel_ms - 1;
  fmt::print("{}: {:.2f} ms on hardware, {:.2f} modelled, {:+.1f}%\n", benchmark, row->kernel_ms,
             modelled, 100 * error);
  EXPECT_LE(std::abs(error), 0.25);
}

TEST(PimValidation, VectorAddition) {
  expect_close_to_hardware("VA", [](uint32_t count) { return add_vectors(count, pim::kTasklets); });
}

TEST(PimValidation, Reduction) { expect_close_to_hardware("RED", sum_vector); }

TEST(PimValidation, Histogram) { expect_close_to_hardware("HST-S", count_values); }

TEST(PimValidation, MatrixByVector) { expect_close_to_hardware("GEMV", multiply_matrix); }

TEST(PimValidation, TaskletSweep) {
  // Quoted from github.com/852866031/prim-benchmarks-insight, for 2,621,440 elements. A tenth of
  // them gives the same ratios.
  constexpr std::array kHardwareMs{884.7, 443.1, 222.2, 114.6, 76.4};
  const double alone = add_vectors(262144, 1);
  for (int step = 1; step < std::ssize(kHardwareMs); ++step) {
    const double hardware = kHardwareMs[0] / kHardwareMs[step];
    const double modelled = alone / add_vectors(262144, 1 << step);
    fmt::print("{} tasklets: {:.2f} times as fast on hardware, {:.2f} modelled, {:+.1f}%\n",
               1 << step, hardware, modelled, 100 * (modelled / hardware - 1));
    EXPECT_NEAR(modelled / hardware, 1, 0.10);
  }
}

// The link's rates come partly from these rows, so this checks the model's arithmetic and form
// only.
TEST(PimValidation, TransfersAreWithinThreeTimesOfTheRange) {
  const auto timings = hardware_timings("VA");
  if (timings.empty()) GTEST_SKIP() << "needs upmem-timings.csv";
  double worst = 1;
  const auto compare = [&](const pim::Traffic& traffic, double hardware_ms) {
    const pim::Seconds seconds = link_seconds(traffic, 1);
    worst = std::max({worst, 1e3 * seconds.low / hardware_ms, hardware_ms / (1e3 * seconds.high)});
  };
  for (const Timing& row : timings) {
    pim::Transfers vector;
    vector.add(4 * row.size / row.dpus, row.dpus, row.dpus, 4 * row.size);
    compare({.from_dpus = vector}, row.from_dpus_ms);
    pim::Traffic both{.to_dpus = vector};
    both.to_dpus += vector;
    compare(both, row.to_dpus_ms);
  }
  fmt::print("The worst transfer is {:.2f} times outside the range\n", worst);
  EXPECT_LE(worst, 3);
}

}  // namespace
}  // namespace feedline::test
