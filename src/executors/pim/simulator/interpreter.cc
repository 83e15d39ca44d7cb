#include "executors/pim/simulator/interpreter.h"

#include <bit>
#include <cstring>

#include "core/fail.h"
#include "executors/pim/simulator/costs.h"
#include "executors/pim/simulator/memory.h"
#include "executors/pim/simulator/sdk/services.h"

namespace feedline::pim {
namespace {

using enum Opcode;

/// Bounds how long a tasklet that polls a variable runs ahead of the one that will set it.
constexpr int64_t kLongestBurst = 1024;

[[noreturn, gnu::cold]] void trap_bad_access(uint32_t address, uint32_t bytes) {
  check_wram(address, bytes);
  fail<Trap>("a misaligned access to {} bytes at {:#x}", bytes, address);
}

template <typename T>
uint32_t checked(uint32_t address) {
  // The rotation turns a misaligned address into a huge one.
  constexpr int kShift = std::countr_zero(sizeof(T));
  if (std::rotr(address - kFirstWramAddress, kShift) >= (kWramBytes - kFirstWramAddress) >>
      kShift) {
    trap_bad_access(address, sizeof(T));
  }
  return address;
}

template <typename T>
uint32_t load(const uint8_t* wram, uint32_t address) {
  T value;
  std::memcpy(&value, wram + checked<T>(address), sizeof value);
  return static_cast<uint32_t>(value);  // NOLINT(bugprone-signed-char-misuse): lb extends the sign.
}

template <typename T>
void store(uint8_t* wram, uint32_t address, uint32_t value) {
  const auto narrow = static_cast<T>(value);
  std::memcpy(wram + checked<T>(address), &narrow, sizeof narrow);
}

int32_t as_signed(uint32_t value) { return static_cast<int32_t>(value); }

struct Quotient {
  uint32_t value;
  int cost;
};

Quotient divide(Opcode opcode, uint32_t a, uint32_t b) {
  if (b == 0) fail<Trap>("a division by zero");
  if (opcode == kDivu || opcode == kRemu) {
    return {opcode == kDivu ? a / b : a % b, cost::divide(a, b)};
  }
  const int64_t top = as_signed(a);
  const int64_t bottom = as_signed(b);
  return {static_cast<uint32_t>(opcode == kDiv ? top / bottom : top % bottom),
          cost::kDivideSigns + cost::divide(std::abs(top), std::abs(bottom))};
}

void move_stack(Context& context, uint32_t address) {
  if (as_signed(address) < as_signed(context.stack_floor)) {
    fail<Trap>("a stack overflow by {} bytes", context.stack_floor - address);
  }
  context.x[kStackRegister] = address;
  context.lowest_stack = std::min(context.lowest_stack, address);
}

template <bool kProfile>
Burst run(const Image& image, Context& context, uint8_t* wram, std::span<int64_t> profile) {
  const Instruction* const code = image.code.data();
  const Instruction* next = code + context.next;
  uint32_t* const x = context.x.data();
  int64_t interpreted = 0;
  int64_t extra = 0;  // What the instructions cost beyond one each.
  const auto leave = [&](const Instruction* request) {
    context.next = next - code;
    return Burst{interpreted + extra, interpreted, request};
  };
  try {
    for (; interpreted < kLongestBurst; ++interpreted) {
      const Instruction& now = *next++;
      const uint32_t a = x[now.rs1];
      const uint32_t b = x[now.rs2];
      const auto value = static_cast<uint32_t>(now.value);
      uint32_t& out = x[now.rd];
      const int64_t extra_before = extra;
      // clang-format off
      switch (now.opcode) {
        case kConstant: out = value; break;
        case kCallPrefix: out = value; --extra; break;  // A DPU calls in one instruction.
        case kAdd: out = a + b; break;
        case kSub: out = a - b; break;
        case kAnd: out = a & b; break;
        case kOr: out = a | b; break;
        case kXor: out = a ^ b; break;
        case kSll: out = a << (b & 31); break;
        case kSrl: out = a >> (b & 31); break;
        case kSra: out = as_signed(a) >> (b & 31); break;
        case kSlt: out = as_signed(a) < as_signed(b); break;
        case kSltu: out = a < b; break;
        case kAddi: out = a + value; break;
        case kAndi: out = a & value; break;
        case kOri: out = a | value; break;
        case kXori: out = a ^ value; break;
        case kSlli: out = a << value; break;
        case kSrli: out = a >> value; break;
        case kSrai: out = as_signed(a) >> value; break;
        case kSlti: out = as_signed(a) < now.value; break;
        case kSltiu: out = a < value; break;
        case kLb: out = load<int8_t>(wram, a + value); break;
        case kLh: out = load<int16_t>(wram, a + value); break;
        case kLw: out = load<uint32_t>(wram, a + value); break;
        case kLbu: out = load<uint8_t>(wram, a + value); break;
        case kLhu: out = load<uint16_t>(wram, a + value); break;
        case kSb: store<uint8_t>(wram, a + value, b); break;
        case kSh: store<uint16_t>(wram, a + value, b); break;
        case kSw: store<uint32_t>(wram, a + value, b); break;
        case kBeq: if (a == b) next = code + value; break;
        case kBne: if (a != b) next = code + value; break;
        case kBlt: if (as_signed(a) < as_signed(b)) next = code + value; break;
        case kBge: if (as_signed(a) >= as_signed(b)) next = code + value; break;
        case kBltu: if (a < b) next = code + value; break;
        case kBgeu: if (a >= b) next = code + value; break;
        case kJal: out = kCodeBase + 4 * (next - code); next = code + value; break;
        case kJalr: {
          const uint32_t target = std::rotr(a + value - kCodeBase, 2);
          if (target >= image.code.size()) fail<Trap>("a jump to {:#x}, outside IRAM", a + value);
          out = kCodeBase + 4 * (next - code);
          next = code + target;
          break;
        }
        case kMul: out = a * b; extra += cost::multiply(a, b) - 1; break;
        case kMulChain: out = a * b; extra += now.value - 1; break;
        case kDiv: case kDivu: case kRem: case kRemu: {
          const Quotient quotient = divide(now.opcode, a, b);
          out = quotient.value;
          extra += quotient.cost - 1;
          break;
        }
        case kMul8Unsigned: out = (a & 255) * (b & 255); break;
        case kMul8: out = fl_select_byte(a, value >> 2) * fl_select_byte(b, value); break;
        case kMul16:
          out = static_cast<int16_t>(a) * static_cast<int16_t>(b);
          extra += cost::kMultiply16 - 1;
          break;
        case kLeadingZeros: out = std::countl_zero(a); break;
        case kMoveStack: move_stack(context, now.rd == kSinkRegister ? a - b : a + b + value); break;
        case kMe: out = context.id; break;
        case kService: case kStop: return leave(&now);
        case kIllegal: case kMultiplyHigh: fail<Trap>("an illegal instruction");
        default: __builtin_unreachable();
      }
      // clang-format on
      if constexpr (kProfile) profile[&now - code] += 1 + extra - extra_before;
    }
  } catch (const Trap&) {
    context.next = next - 1 - code;
    throw;
  }
  return leave(nullptr);
}

}  // namespace

Burst interpret(const Image& image, Context& context, uint8_t* wram, std::span<int64_t> profile) {
  return profile.empty() ? run<false>(image, context, wram, profile)
                         : run<true>(image, context, wram, profile);
}

void check_wram(uint32_t address, uint32_t bytes) {
  if (address < kFirstWramAddress || uint64_t{address} + bytes > kWramBytes) {
    fail<Trap>("an access to {} bytes at {:#x}, outside the program's WRAM", bytes, address);
  }
}

}  // namespace feedline::pim
