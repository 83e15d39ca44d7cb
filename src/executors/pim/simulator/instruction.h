#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace feedline::pim {

inline constexpr uint32_t kCodeBase = 0x80000000;
inline constexpr uint8_t kReturnRegister = 1;
inline constexpr uint8_t kStackRegister = 2;
/// An extra register that receives writes to x0, so that x0 stays zero.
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

/// A decoded RISC-V instruction.
struct Instruction {
  Opcode opcode = Opcode::kIllegal;
  uint8_t rd = kSinkRegister;
  uint8_t rs1 = 0;
  uint8_t rs2 = 0;
  /// The immediate. For a branch it is the target's index, for kMulChain the cost, and for a custom
  /// instruction the variant.
  int32_t value = 0;
};

/// Decodes the code, and appends two instructions: an illegal one, and the kStop that `main`
/// returns to.
std::vector<Instruction> decode(std::span<const uint32_t> words);

/// Turns multiplications by a constant into kMulChain, in the function whose instructions are from
/// `first` to before `end`.
void find_multiply_chains(std::span<Instruction> code, uint32_t first, uint32_t end);

/// Returns how many instructions of IRAM this one would take on a DPU.
int iram_size(const Instruction& instruction);

}  // namespace feedline::pim
