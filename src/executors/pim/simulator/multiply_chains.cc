// RISC-V keeps a constant factor in a register, where a DPU's compiler would emit shifts and adds.
// Constant propagation over each function finds those factors again.

#include <array>
#include <optional>

#include "executors/pim/simulator/costs.h"
#include "executors/pim/simulator/instruction.h"

namespace feedline::pim {
namespace {

using enum Opcode;
/// The value of each register, if it is the same on every path.
using Known = std::array<std::optional<uint32_t>, kSinkRegister + 1>;

bool is_call(const Instruction& instruction) {
  return (instruction.opcode == kJal || instruction.opcode == kJalr) &&
         instruction.rd != kSinkRegister;
}

bool survives_calls(int reg) { return reg == 0 || reg == 8 || reg == 9 || (reg >= 18 && reg < 28); }

Known after(const Instruction& instruction, Known known) {
  const auto source = known[instruction.rs1];
  known[instruction.rd].reset();
  if (instruction.opcode == kConstant) known[instruction.rd] = instruction.value;
  if (instruction.opcode == kAddi && source) known[instruction.rd] = *source + instruction.value;
  if (is_call(instruction)) {
    for (int reg = 0; reg < kSinkRegister; ++reg) {
      if (!survives_calls(reg)) known[reg].reset();
    }
  }
  return known;
}

/// Merges the values known on one more path into `into`. Returns whether that changed anything.
bool merge(std::optional<Known>& into, const Known& path) {
  if (!into) {
    into = path;
    return true;
  }
  const Known before = *into;
  for (size_t reg = 0; reg < path.size(); ++reg) {
    if (before[reg] != path[reg]) (*into)[reg].reset();
  }
  return *into != before;
}

}  // namespace

void find_multiply_chains(std::span<Instruction> code, uint32_t first, uint32_t end) {
  std::vector<std::optional<Known>> before(end - first);
  std::vector<uint32_t> pending;
  const auto reach = [&](uint32_t number, const Known& known) {
    if (number < first || number >= end) return;
    if (merge(before[number - first], known)) pending.push_back(number);
  };
  reach(first, Known{0U});
  while (!pending.empty()) {
    const uint32_t number = pending.back();
    pending.pop_back();
    const Instruction& instruction = code[number];
    const Known known = after(instruction, before[number - first].value_or(Known{}));
    const Opcode opcode = instruction.opcode;
    if (opcode >= kBeq && opcode <= kJal && !is_call(instruction)) reach(instruction.value, known);
    if ((opcode != kJal && opcode != kJalr) || is_call(instruction)) reach(number + 1, known);
  }
  for (uint32_t number = first; number < end; ++number) {
    Instruction& instruction = code[number];
    const auto& known = before[number - first];
    if (instruction.opcode != kMul || !known) continue;
    for (const auto& factor : {(*known)[instruction.rs1], (*known)[instruction.rs2]}) {
      if (!factor || cost::multiply_chain(*factor) >= cost::kChainLimit) continue;
      instruction.opcode = kMulChain;
      instruction.value = cost::multiply_chain(*factor);
    }
  }
}

}  // namespace feedline::pim
