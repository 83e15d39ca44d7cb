#include "executors/pim/simulator/instruction.h"

#include <array>

#include "executors/pim/simulator/costs.h"
#include "executors/pim/simulator/sdk/services.h"

namespace feedline::pim {
namespace {

using enum Opcode;
using ByFunct3 = std::array<Opcode, 8>;

constexpr ByFunct3 kRegisterOps{kAdd, kSll, kSlt, kSltu, kXor, kSrl, kOr, kAnd};
constexpr ByFunct3 kImmediateOps{kAddi, kSlli, kSlti, kSltiu, kXori, kSrli, kOri, kAndi};
constexpr ByFunct3 kProducts{kMul, kMultiplyHigh, kMultiplyHigh, kMultiplyHigh,
                             kDiv, kDivu,         kRem,          kRemu};
constexpr ByFunct3 kLoads{kLb, kLh, kLw, kIllegal, kLbu, kLhu};
constexpr ByFunct3 kStores{kSb, kSh, kSw};
constexpr ByFunct3 kBranches{kBeq, kBne, kIllegal, kIllegal, kBlt, kBge, kBltu, kBgeu};

int32_t bits(uint32_t word, int low, int count) {
  return static_cast<int32_t>((word >> low) & ((1U << count) - 1));
}

Opcode register_opcode(int funct3, int funct7) {
  if (funct7 == 0) return kRegisterOps[funct3];
  if (funct7 == 1) return kProducts[funct3];
  if (funct7 == 32 && funct3 == 0) return kSub;
  return funct7 == 32 && funct3 == 5 ? kSra : kIllegal;
}

Opcode custom_opcode(int extension, int variant) {
  switch (extension) {
    case kFlMultiply8:
      return variant == 0 ? kMul8Unsigned : kMul8;
    case kFlMultiply16:
      return kMul16;
    case kFlLeadingZeros:
      return kLeadingZeros;
    case kFlService:
      if (variant == kFlMe) return kMe;
      return variant < kFlServiceCount ? kService : kIllegal;
    default:
      return kIllegal;
  }
}

Instruction decode_one(uint32_t word, int32_t number, int32_t count) {
  const int funct3 = bits(word, 12, 3);
  const int funct7 = bits(word, 25, 7);
  const auto rd = static_cast<uint8_t>(bits(word, 7, 5) == 0 ? kSinkRegister : bits(word, 7, 5));
  const auto rs1 = static_cast<uint8_t>(bits(word, 15, 5));
  const auto rs2 = static_cast<uint8_t>(bits(word, 20, 5));
  const int32_t immediate = static_cast<int32_t>(word) >> 20;
  const int32_t sign = immediate >> 12;
  const uint32_t upper = word & ~0xfffU;
  const auto target = [&](int32_t offset) {
    const int32_t to = number + offset / 4;
    return offset % 4 == 0 && to >= 0 && to < count ? to : count;
  };
  switch (bits(word, 0, 7)) {
    case 0x37:
      return {kConstant, rd, 0, 0, static_cast<int32_t>(upper)};
    case 0x17:
      return {kCallPrefix, rd, 0, 0, static_cast<int32_t>(kCodeBase + 4 * number + upper)};
    case 0x33:
      return {register_opcode(funct3, funct7), rd, rs1, rs2};
    case 0x13:
      if (funct3 == 5 && funct7 == 32) return {kSrai, rd, rs1, 0, rs2};
      if ((funct3 == 1 || funct3 == 5) && funct7 != 0) return {};
      return {kImmediateOps[funct3], rd, rs1, 0, immediate};
    case 0x03:
      return {kLoads[funct3], rd, rs1, 0, immediate};
    case 0x23:
      return {kStores[funct3], kSinkRegister, rs1, rs2, (immediate & ~31) | bits(word, 7, 5)};
    case 0x63:
      return {kBranches[funct3], kSinkRegister, rs1, rs2,
              target(sign << 12 | bits(word, 7, 1) << 11 | bits(word, 25, 6) << 5 |
                     bits(word, 8, 4) << 1)};
    case 0x6f:
      return {kJal, rd, 0, 0,
              target(sign << 20 | bits(word, 12, 8) << 12 | bits(word, 20, 1) << 11 |
                     bits(word, 21, 10) << 1)};
    case 0x67:
      return {kJalr, rd, rs1, 0, immediate};
    case 0x0b:
      return {custom_opcode(funct3, funct7), rd, rs1, rs2, funct7};
    default:
      return {};
  }
}

/// Gives instructions that move the stack pointer their own opcode, so that only they pay for the
/// overflow check.
Instruction watch_stack(Instruction instruction) {
  if (instruction.rd != kStackRegister) return instruction;
  if (instruction.opcode == kAddi || instruction.opcode == kAdd) {
    instruction.opcode = kMoveStack;
  } else if (instruction.opcode == kSub) {
    instruction.opcode = kMoveStack;
    instruction.rd = kSinkRegister;  // For kMoveStack, this means that rs2 is subtracted.
  }
  return instruction;
}

}  // namespace

std::vector<Instruction> decode(std::span<const uint32_t> words) {
  const auto count = static_cast<int32_t>(words.size());
  std::vector<Instruction> code(count + 2);
  for (int32_t number = 0; number < count; ++number) {
    code[number] = watch_stack(decode_one(words[number], number, count));
  }
  code.back().opcode = kStop;
  return code;
}

int iram_size(const Instruction& instruction) {
  switch (instruction.opcode) {
    case kCallPrefix:
      return 0;
    case kMulChain:
      return instruction.value;
    case kMul16:
      return cost::kMultiply16;
    case kMul:
    case kDiv:
    case kDivu:
    case kRem:
    case kRemu:
      return cost::kCallSize;
    case kService:
      return instruction.value == kFlMramRead || instruction.value == kFlMramWrite ? cost::kStartDma
                                                                                   : 1;
    default:
      return 1;
  }
}

}  // namespace feedline::pim
