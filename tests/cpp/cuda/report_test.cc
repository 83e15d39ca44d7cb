// Checks nvcc's report on the compiled kernels.

#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "support.h"

namespace feedline::test {
namespace {

/// Returns the text inside the `number`th pair of quotes, counting from 0.
std::string quoted(const std::string& line, int number) {
  std::istringstream parts(line);
  std::string part;
  for (int i = 0; i < 2 * number + 2; ++i) std::getline(parts, part, '\'');
  return part;
}

TEST(CudaReport, EveryKernelIsCompiledForBothGenerationsWithoutSpills) {
  std::map<std::string, std::set<std::string>> targets;  // For the default FEEDLINE_CUDA_CODE.
  size_t verdicts = 0;
  for (const auto& file : std::filesystem::directory_iterator(FEEDLINE_CUDA_OUTPUT)) {
    if (file.path().extension() != ".log") continue;
    std::ifstream report(file.path());
    std::string kernel;
    for (std::string line; std::getline(report, line);) {
      EXPECT_EQ(line.find("warning"), std::string::npos) << file << ": " << line;
      if (line.find("Compiling entry function") != std::string::npos) {
        kernel = quoted(line, 0);
        targets[kernel].insert(quoted(line, 1));
      } else if (line.find("spill") != std::string::npos) {
        ++verdicts;
        EXPECT_TRUE(line.ends_with(" 0 bytes spill stores, 0 bytes spill loads")) << kernel << line;
      }
    }
  }
  EXPECT_GT(targets.size(), 10);
  EXPECT_GE(verdicts, 2 * targets.size());
  for (const auto& [kernel, built] : targets) {
    EXPECT_EQ(built, (std::set<std::string>{"sm_80", "sm_90"})) << kernel;
  }
}

}  // namespace
}  // namespace feedline::test
