// Checks a DPU program against the chip's limits, and writes the C++ file that embeds it.
// usage: feedline_pim_embed NAME OUTPUT SIMULATED HARDWARE, with "-" for an image that is absent.

#include <fmt/format.h>

#include <fstream>
#include <iterator>
#include <stdexcept>

#include "executors/pim/simulator/chip.h"
#include "executors/pim/simulator/image.h"

namespace {

using namespace feedline::pim;

std::vector<uint8_t> read_image(const std::string& path) {
  if (path == "-") return {};
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::string as_array(const char* name, const std::vector<uint8_t>& bytes) {
  std::string text = fmt::format("const std::array<uint8_t, {}> {}{{", bytes.size(), name);
  for (size_t at = 0; at < bytes.size(); ++at) {
    text += fmt::format("{}{},", at % 24 == 0 ? "\n" : "", bytes[at]);
  }
  return text + "};\n";
}

void embed(const std::string& name, const std::string& output,
           const std::vector<uint8_t>& simulated, const std::vector<uint8_t>& hardware) {
  if (!simulated.empty()) {
    const Image image(name, simulated);
    fmt::print("{}: about {} of {} instructions, and {} of {} bytes before the heap\n", name,
               image.iram_instructions, iram_budget(), image.heap_start(), kWramBytes);
  }
  std::ofstream file(output);
  file << "#include <array>\n#include \"executors/pim/host/programs.h\"\nnamespace {\n"
       << as_array("kSimulated", simulated) << as_array("kHardware", hardware)
       << "const feedline::pim::ProgramRegistration kRegistration({\"" << name
       << "\", kSimulated, kHardware});\n}\n";
  if (!file.flush()) throw std::runtime_error("cannot write " + output);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 5) return 2;
  try {
    embed(arguments[1], arguments[2], read_image(arguments[3]), read_image(arguments[4]));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
  return 0;
}
