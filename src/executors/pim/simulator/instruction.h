#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline::pim {

inline constexpr uint32_t kCodeBase = 0x80000000;
inline constexpr uint8_t kReturnRegister = 1;
inline constexpr uint8_t kStackRegister = 2;
/// Takes what is written to x0.
inline constexpr uint8_t kSinkRegister = 32;

// clang-format off
enum class Opcode : uint8_t {
  kIllegal, kMultiplyHigh, kStop,
  kConstant, kCallPrefix,
  kAdd, kSub, kAnd, kOr, kXor, kSll, kSrl, kSra, kSlt, kSltu,
  kAddi, kAndi, kOri, kXori, kSlli, kSrli, kSrai, kSlti, kSltiu,
  kLb, kLh, kLw, kLbu, kLhu, kSb, kSh, kSw,
  kBeq, kBne, kBlt, kBge, kBltu, kBgeu, kJal, kJalr,
  kMul, kMulChain, kDiv, kDivu, kRem, kRemu,
  kMul8Unsigned, kMul8, kMul16, kLeadingZeros,
  kMoveStack, kMe, kService,
};
// clang-format on

/// One RISC-V instruction, taken apart once.
struct Instruction {
  Opcode opcode = Opcode::kIllegal;
  uint8_t rd = kSinkRegister;
  uint8_t rs1 = 0;
  uint8_t rs2 = 0;
  /// An immediate. For a branch it is the target's number, for a chain its cost, and for a custom
  /// instruction its variant.
  int32_t value = 0;
};

/// Two instructions follow the code: an illegal one, and the one that `main` returns to.
std::vector<Instruction> decode(std::span<const uint32_t> words);

/// Turns multiplications by a constant into chains, in the function from `first` to before `end`.
void find_multiply_chains(std::span<Instruction> code, uint32_t first, uint32_t end);

/// How many instructions of IRAM it stands for.
int iram_size(const Instruction& instruction);

}  // namespace feedline::pim
