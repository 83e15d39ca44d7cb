#include "executors/pim/host/programs.h"

#include <algorithm>

#include "core/fail.h"

namespace feedline::pim {
namespace {

std::vector<Program>& programs() {
  // Never destroyed: a rank's thread may still look a program up while the process exits.
  static auto* const all = new std::vector<Program>;
  return *all;
}

}  // namespace

ProgramRegistration::ProgramRegistration(const Program& program) { programs().push_back(program); }

const std::vector<Program>& all_programs() { return programs(); }

const Program& find_program(std::string_view name) {
  const auto found = std::ranges::find(programs(), name, &Program::name);
  if (found == programs().end()) fail<DeviceError>("Pim: this build has no DPU program {}", name);
  return *found;
}

}  // namespace feedline::pim
