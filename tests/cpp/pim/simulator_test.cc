#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "executors/pim/host/programs.h"
#include "executors/pim/simulator/dpu.h"
#include "pim/programs/probes.h"
#include "pim_support.h"

namespace feedline::test {
namespace {

using namespace pim;

struct Probed {
  Counters counters;
  uint32_t result;
};

Dpu loaded_dpu() {
  Dpu dpu;
  dpu.load(image_of("test_probes"));
  return dpu;
}

Probed probe(Dpu& dpu, Request request, const LaunchOptions& options = {}) {
  const std::span bytes(reinterpret_cast<uint8_t*>(&request), sizeof request);
  dpu.write("request", 0, bytes);
  const Counters counters = dpu.launch(options);
  dpu.read("request", 0, bytes);
  return {counters, request.result};
}

Probed probe(Probe what, uint32_t a = 0, uint32_t b = 0) {
  Dpu dpu = loaded_dpu();
  return probe(dpu, {what, a, b});
}

#define EXPECT_TRAP(statement, words)                                                  \
  try {                                                                                \
    statement;                                                                         \
    ADD_FAILURE() << "no trap";                                                        \
  } catch (const Trap& trap) {                                                         \
    EXPECT_NE(std::string(trap.what()).find(words), std::string::npos) << trap.what(); \
  }

TEST(PimTraps, DmaLength) {
  for (const uint32_t bytes : {8, 2048}) probe(kProbeDmaLength, bytes);
  for (const uint32_t bytes : {0, 4, 12, 2056}) {
    EXPECT_TRAP(probe(kProbeDmaLength, bytes), "not a multiple of 8 from 8 to 2048");
  }
}

TEST(PimTraps, DmaPlaces) {
  probe(kProbeDmaPlaces, 8, kMramBytes - 16);
  EXPECT_TRAP(probe(kProbeDmaPlaces, 4, 0), "misaligned WRAM address");
  EXPECT_TRAP(probe(kProbeDmaPlaces, 0, 4), "misaligned MRAM address");
  EXPECT_TRAP(probe(kProbeDmaPlaces, 0, kMramBytes - 8), "outside MRAM");
  EXPECT_TRAP(probe(kProbeDmaPlaces, 0, -8), "outside MRAM");
  EXPECT_TRAP(probe(kProbeDmaPlaces, kWramBytes, 0), "outside the program's WRAM");
}

TEST(PimTraps, Accesses) {
  probe(kProbeLoad, kWramBytes - 4);
  probe(kProbeStore, kWramBytes - 2);
  for (const Probe access : {kProbeLoad, kProbeStore}) {
    EXPECT_TRAP(probe(access, kWramBytes), "outside the program's WRAM");
    EXPECT_TRAP(probe(access, 0), "outside the program's WRAM");
    EXPECT_TRAP(probe(access, 40001), "misaligned access");
  }
  EXPECT_TRAP(probe(kProbeLoad, 40002), "misaligned access to 4 bytes at 0x9c42");
  EXPECT_TRAP(probe(kProbeMramPointer), "at 0x8000000, outside the program's WRAM");
}

TEST(PimTraps, Control) {
  const uint32_t past_the_code = kCodeBase + 4 * (image_of("test_probes")->code.size() - 2);
  EXPECT_TRAP(probe(kProbeJump, 1024), "outside IRAM");
  EXPECT_TRAP(probe(kProbeJump, kCodeBase + 2), "outside IRAM");
  EXPECT_TRAP(probe(kProbeJump, past_the_code), "illegal instruction");
  EXPECT_TRAP(probe(kProbeDivide, 1, 0), "division by zero");
  EXPECT_TRAP(probe(kProbeHalt), "halt");
}

TEST(PimTraps, StackOverflow) {
  const int64_t shallow = probe(kProbeRecurse, 10).counters.stack_bytes;
  const int64_t frame = probe(kProbeRecurse, 11).counters.stack_bytes - shallow;
  ASSERT_GT(frame, 0);
  const auto deepest = static_cast<uint32_t>(10 + (512 - shallow) / frame);
  EXPECT_GT(probe(kProbeRecurse, deepest).counters.stack_bytes, 512 - frame);
  EXPECT_TRAP(probe(kProbeRecurse, deepest + 1), "(recurse): a stack overflow");
}

TEST(PimTraps, HeapOverflow) {
  const uint32_t share =
      (kWramBytes - image_of("test_probes")->heap_start() - 1) / kTasklets / 8 * 8;
  EXPECT_TRAP(probe(kProbeAllocate, share + 8), "heap overflow");
  EXPECT_TRAP(probe(kProbeAllocate, -1), "heap overflow");
  Dpu dpu = loaded_dpu();
  EXPECT_GT(probe(dpu, {kProbeAllocate, share}).counters.wram_bytes, kWramBytes - 256);
  // A relaunch keeps the heap, and a load does not.
  EXPECT_TRAP(probe(dpu, {kProbeAllocate, share}), "heap overflow");
  dpu.load(image_of("test_probes"));
  probe(dpu, {kProbeAllocate, share});
}

TEST(PimTraps, Deadlocks) {
  probe(kProbeSkipBarrier, kTasklets);
  EXPECT_TRAP(probe(kProbeSkipBarrier, 7), "deadlock at a barrier");
  EXPECT_TRAP(probe(kProbeKeepMutex), "deadlock on a mutex");
}

TEST(PimTraps, EndlessAndCancelledLaunches) {
  Dpu dpu = loaded_dpu();
  EXPECT_TRAP(probe(dpu, {kProbeLoop, 1, ~0U}, {.most_cycles = 100000}), "has not ended");
  const std::atomic<bool> cancelled = true;
  EXPECT_TRAP(probe(dpu, {kProbeLoop, 1, ~0U}, {.cancelled = &cancelled}), "cancelled");
}

TEST(PimTraps, HostTransfers) {
  std::array<uint8_t, 24> buffer{};
  const std::span bytes(buffer);
  EXPECT_TRAP(Dpu().launch(), "before a program is loaded");
  EXPECT_TRAP(Dpu().write(kMramHeap, 0, bytes), "before a program is loaded");
  Dpu dpu = loaded_dpu();
  dpu.write(kMramHeap, kMramBytes - 24, bytes);
  dpu.read("request", 12, bytes.first(4));
  EXPECT_TRAP(dpu.write(kMramHeap, 4, bytes), "multiples of 8");
  EXPECT_TRAP(dpu.read(kMramHeap, 0, bytes.first(12)), "multiples of 8");
  EXPECT_TRAP(dpu.write(kMramHeap, kMramBytes - 16, bytes), "leaves the");
  EXPECT_TRAP(dpu.read(kMramHeap, -8, bytes), "leaves the");
  EXPECT_TRAP(dpu.write("request", 2, bytes.first(4)), "multiples of 4");
  EXPECT_TRAP(dpu.write("request", 0, bytes), "leaves the 16 bytes of request");
  EXPECT_TRAP(dpu.write("buffer", 0, bytes), "no __host variable buffer");
}

TEST(PimImage, RefusesWhatIsNotAProgram) {
  const auto elf = find_program("test_probes").simulated;
  for (const size_t length : {size_t{0}, size_t{60}, elf.size() - 1}) {
    EXPECT_THROW(Image("cut", elf.first(length)), DeviceError);
  }
  EXPECT_THROW(Image("shifted", elf.subspan(4)), DeviceError);
}

TEST(PimMemory, FreshMemoryIsPoisoned) {
  EXPECT_EQ(probe(kProbeFreshStack).result & 0x81818181, 0x81818181);
  EXPECT_EQ(probe(kProbeFreshHeap).result & 0x81818181, 0x81818181);
  Dpu dpu = loaded_dpu();
  std::vector<uint8_t> before(1 << 17);
  dpu.read(kMramHeap, 0, before);
  EXPECT_EQ(std::ranges::count(before, 0), 0);
  // A write across two pages leaves the poison around it as it was.
  dpu.write(kMramHeap, 65528, std::vector<uint8_t>(16));
  std::vector<uint8_t> after(before.size());
  dpu.read(kMramHeap, 0, after);
  std::fill_n(&before[65528], 16, 0);
  EXPECT_TRUE(after == before);
}

TEST(PimMemory, MramTakesMemoryOnlyWhereItIsWritten) {
  Dpu dpu = loaded_dpu();
  probe(dpu, {kProbeDmaLength, 2048});
  EXPECT_EQ(dpu.mram().allocated_bytes(), 0);
  probe(dpu, {kProbeDmaPlaces, 0, kMramBytes - 16});
  EXPECT_EQ(dpu.mram().allocated_bytes(), 64 << 10);
}

TEST(PimTiming, ElevenTaskletsFillThePipeline) {
  for (const uint32_t tasklets : {1, 5, 11, 16}) {
    const Counters less = probe(kProbeLoop, tasklets, 10000).counters;
    const Counters more = probe(kProbeLoop, tasklets, 20000).counters;
    EXPECT_EQ(more.instructions - less.instructions, 20000 * tasklets);
    EXPECT_NEAR(more.cycles - less.cycles, 20000 * std::max(tasklets, 11U), 1);
  }
}

TEST(PimTiming, TransfersQueueForOneEngine) {
  constexpr int64_t kEach = 77 + 512;
  const Counters crowd = probe(kProbeDmaQueue, 16).counters;
  EXPECT_EQ(crowd.dma_bytes, 1600 * 1024);
  EXPECT_EQ(crowd.dma_cycles, 1600 * kEach);
  EXPECT_NEAR(crowd.cycles, crowd.dma_cycles, 1000);
  // A lone tasklet waits for each, and the engine waits for its instructions.
  EXPECT_GT(probe(kProbeDmaQueue, 1).counters.cycles, 100 * (kEach + 5 * 11));
  EXPECT_EQ(probe(kProbeDmaPlaces).counters.dma_cycles, 61 + 8);
}

/// Returns the cost of the one instruction of `opcode` that a probe runs.
int64_t cost_of(Opcode opcode, Request request) {
  const auto image = image_of("test_probes");
  std::vector<int64_t> profile(image->code.size());
  Dpu dpu = loaded_dpu();
  probe(dpu, request, {.profile = profile});
  int64_t cost = 0;
  for (size_t at = 0; at < profile.size(); ++at) {
    if (image->code[at].opcode == opcode) cost += profile[at];
  }
  return cost;
}

TEST(PimTiming, ProductsAndQuotientsCostByTheirOperands) {
  EXPECT_EQ(cost_of(Opcode::kMul, {kProbeMultiply, 0, 1000}), 8);
  EXPECT_EQ(cost_of(Opcode::kMul, {kProbeMultiply, 1 << 20, 255}), 15);
  EXPECT_EQ(cost_of(Opcode::kMul, {kProbeMultiply, ~0U, ~1U}), 39);
  EXPECT_EQ(cost_of(Opcode::kMulChain, {kProbeMultiplyBy4433, ~0U}), 5);
  EXPECT_EQ(cost_of(Opcode::kMul16, {kProbeMultiply16, 3, 4}), 7);
  EXPECT_EQ(cost_of(Opcode::kDivu, {kProbeDivide, 3, 100}), 10);
  EXPECT_EQ(cost_of(Opcode::kDivu, {kProbeDivide, 1000, 3}), 19);
}

TEST(PimTiming, AFactorThatDependsOnThePathIsNoConstant) {
  using enum Opcode;
  std::vector<Instruction> code{
      {kAddi, 8, 0, 0, 10},  // A saved register.
      {kAddi, 5, 0, 0, 10},  // Not saved.
      {kAddi, 9, 0, 0, 10},
      {kJalr, kReturnRegister, 6},
      {kMul, 10, 10, 8},
      {kMul, 10, 10, 5},
      {kMul, 10, 10, 9},
      {kAddi, 9, 9, 0, 1},
      {kBne, kSinkRegister, 10, 0, 4},
      {kConstant, 8, 0, 0, 0x55555000},  // Its chain is too long.
      {kMul, 10, 10, 8},
  };
  find_multiply_chains(code, 0, code.size());
  EXPECT_EQ(code[4].opcode, kMulChain);
  EXPECT_EQ(code[4].value, 2);
  for (const int number : {5, 6, 10}) EXPECT_EQ(code[number].opcode, kMul) << number;
}

TEST(PimTiming, AMutexExcludesAndItsWaitersBurnSlots) {
  const Probed shared = probe(kProbeShareCounter, 50);
  EXPECT_EQ(shared.result, 50 * kTasklets);
  EXPECT_GT(shared.counters.spin_instructions, shared.counters.instructions);
  EXPECT_LE(shared.counters.spin_instructions + shared.counters.instructions,
            shared.counters.cycles);
}

TEST(PimTiming, ProgramsCanReadTheClock) {
  EXPECT_NEAR(probe(kProbeTime, 10000).result, 2 * 11 * 10000, 500);
}

}  // namespace
}  // namespace feedline::test
