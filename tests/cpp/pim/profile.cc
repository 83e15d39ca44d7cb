#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>

#include "pim_support.h"
#include "support.h"

namespace feedline::test {
namespace {

struct Location {
  std::string function;
  std::string line;
};

bool is_helper(const std::string& location) {
  return location.find("/multiply.h:") != std::string::npos ||
         (location.find("/simulator/sdk/") != std::string::npos &&
          location.find("/string.c:") == std::string::npos);
}

/// Returns the source location of each instruction. Without llvm-symbolizer, it finds only the
/// functions that were not inlined.
std::vector<Location> find_locations(const std::string& program, size_t count) {
  std::vector<Location> locations(count);
  const auto image = image_of(program);
  for (const pim::Symbol& function : image->functions) {
    std::fill_n(locations.begin() + (function.address - pim::kCodeBase) / 4, function.bytes / 4,
                Location{function.name, "?"});
  }
  if (!std::filesystem::exists(FEEDLINE_SYMBOLIZER)) return locations;
  const TemporaryFolder folder;
  std::string addresses;
  for (size_t at = 0; at < count; ++at)
    addresses += fmt::format("{:#x}\n", pim::kCodeBase + 4 * at);
  folder.write("addresses", addresses);
  const std::string command =
      fmt::format("'{0}' '--obj={1}/{2}.debug.elf' <'{3}/addresses' >'{3}/places'",
                  FEEDLINE_SYMBOLIZER, FEEDLINE_PIM_OUTPUT, program, folder.path());
  if (std::system(command.c_str()) != 0) return locations;  // NOLINT(bugprone-command-processor)
  // For each address: a function and a location for each frame from the innermost, then a blank.
  std::ifstream answers(folder.path() + "/places");
  for (Location& place : locations) {
    bool found = false;
    for (std::string function, location;
         std::getline(answers, function) && !function.empty() && std::getline(answers, location);) {
      if (found || is_helper(location)) continue;
      found = true;
      location.erase(location.rfind(':'));
      place = {function, location.substr(location.rfind('/') + 1)};
    }
  }
  return locations;
}

std::string tabulate(const Profile& profile, int rows, bool lines) {
  std::map<std::string, int64_t> sums;
  int64_t total = 0;
  for (const auto& [program, costs] : profile.costs) {
    const std::vector<Location> locations = find_locations(program, costs.size());
    for (size_t at = 0; at < costs.size(); ++at) {
      if (costs[at] == 0) continue;
      const Location& place = locations[at];
      sums[fmt::format("{}: {} {}", program, place.function, lines ? place.line : "")] += costs[at];
      total += costs[at];
    }
  }
  std::multimap<int64_t, std::string, std::greater<>> sorted;
  for (const auto& [name, sum] : sums) sorted.emplace(sum, name);
  std::string table;
  for (const auto& [sum, name] : sorted) {
    if (rows-- == 0) break;
    const double percent = 100.0 * static_cast<double>(sum) / static_cast<double>(total);
    table += fmt::format("{:5.1f}% {:12} {}\n", percent, sum, name);
  }
  return table;
}

}  // namespace

std::string Profile::by_function(int rows) const { return tabulate(*this, rows, false); }

std::string Profile::by_line(int rows) const { return tabulate(*this, rows, true); }

}  // namespace feedline::test
