#include <bit>
#include <cstring>
#include <numeric>

#include "executors/pim/simulator/memory.h"
#include "pim/programs/arithmetic.h"
#include "pim/small_tasks.h"
#include "pim_support.h"
#include "support.h"

namespace feedline::test {
namespace {

class PimEngines : public testing::TestWithParam<Engine> {};

uint32_t move_bytes(uint32_t a, uint32_t b) {
  std::array<uint8_t, 32> bytes{};
  std::iota(bytes.begin(), bytes.end(), 1);
  std::memcpy(&bytes[a & 3], &bytes[16 + (b & 3)], (a >> 2) & 11);
  std::memmove(&bytes[b & 7], &bytes[a & 7], (b >> 3) & 15);
  std::memset(&bytes[12 + (b & 3)], static_cast<int>(a >> 8), (a >> 4) & 15);
  uint32_t sum = 0;
  for (const uint8_t byte : bytes) sum = sum * 31 + byte;
  return sum;
}

void append_results(uint32_t a, uint32_t b, std::vector<uint32_t>& results) {
  results.resize(results.size() + kPlainResults);
  plain_arithmetic(a, b, &results[results.size() - kPlainResults]);
  const auto byte = [](uint32_t value, int shift, bool is_signed) {
    const int bits = static_cast<int>((value >> shift) & 255);
    return is_signed && bits > 127 ? bits - 256 : bits;
  };
  for (const int signed_operands : {0, 1, 2}) {
    for (const int a_shift : {0, 8}) {
      for (const int b_shift : {0, 8}) {
        results.push_back(byte(a, a_shift, signed_operands > 0) *
                          byte(b, b_shift, signed_operands > 1));
      }
    }
  }
  results.push_back(static_cast<int16_t>(a) * static_cast<int16_t>(b));
  results.push_back(std::countl_zero(a));
  results.push_back(a / 3);
  results.push_back(move_bytes(a, b));
}

TEST_P(PimEngines, ComputeWhatThisProcessorDoes) {
  constexpr uint32_t kPairs = 2000;
  Random random(1, 0, 0, 0);
  const auto number = [&] {
    const auto magnitude = static_cast<uint32_t>(random.below(1LL << random.below(33)));
    return random.below(2) == 0 ? magnitude : ~magnitude;
  };
  std::vector<uint32_t> pairs{0x80000000, 1, 0x7fffffff, 0x80000000};
  while (pairs.size() < 2 * kPairs) pairs.push_back(number());
  std::vector<uint32_t> expected;
  for (size_t at = 0; at < pairs.size(); at += 2)
    append_results(pairs[at], pairs[at + 1], expected);
  const pim::Pass pass{.program = "test_arithmetic",
                       .parameters = as_bytes({kPairs, 0}),
                       .output_bytes = 4 * std::ssize(expected)};
  std::vector<uint8_t> output;
  run_task(task_of(as_bytes(pairs), {pass}, output), GetParam());
  const std::vector<uint8_t> wanted = as_bytes(expected);
  const auto word = (std::ranges::mismatch(output, wanted).in1 - output.begin()) / 4;
  EXPECT_EQ(word, expected.size())
      << "result " << word % kResults << " of pair " << word / kResults;
}

TEST_P(PimEngines, EachPassReadsTheOneBefore) {
  std::vector<uint8_t> output;
  run_task(task_of(std::vector<uint8_t>(9000, 5), {add_pass(9000, 1), add_pass(8000, 10)}, output),
           GetParam());
  EXPECT_EQ(output, std::vector<uint8_t>(8000, 16));
}

TEST_P(PimEngines, NoticeFaultsAndStrayWrites) {
  std::vector<uint8_t> output;
  const std::vector<uint8_t> input(64);
  EXPECT_THROW(run_task(task_of(input, {add_pass(64, 255)}, output), GetParam()), pim::Trap);
  EXPECT_THROW(run_task(task_of(input, {add_pass(60, 1)}, output), GetParam()), pim::Trap);
  pim::Pass cramped = add_pass(64, 1);
  cramped.output_bytes = 56;
  EXPECT_THROW(run_task(task_of(input, {cramped}, output), GetParam()), pim::Trap);
}

INSTANTIATE_TEST_SUITE_P(Both, PimEngines, testing::Values(Engine::kSimulated, Engine::kNative),
                         [](const auto& info) {
                           return info.param == Engine::kNative ? "Native" : "Simulated";
                         });

TEST(PimProfile, AccountsForEveryInstruction) {
  std::vector<uint8_t> output;
  Profile profile;
  const pim::Counters counters =
      run_task(task_of(std::vector<uint8_t>(65536), {add_pass(65536, 1)}, output),
               Engine::kSimulated, &profile);
  const std::vector<int64_t>& costs = profile.costs["test_add"];
  EXPECT_EQ(std::reduce(costs.begin(), costs.end()), counters.instructions);
  EXPECT_NE(profile.by_function(1).find("test_add: main"), std::string::npos);
  if (std::filesystem::exists(FEEDLINE_SYMBOLIZER)) {
    EXPECT_NE(profile.by_line(1).find("test_add.c:"), std::string::npos) << profile.by_line();
  }
}

}  // namespace
}  // namespace feedline::test
