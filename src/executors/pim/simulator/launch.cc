#include "executors/pim/simulator/launch.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "executors/pim/simulator/costs.h"
#include "executors/pim/simulator/sdk/services.h"

namespace feedline::pim {
namespace {

int request_cost(const Instruction& request) {
  if (request.opcode != Opcode::kService) return 1;
  switch (request.value) {
    case kFlMramRead:
    case kFlMramWrite:
      return cost::kStartDma;
    case kFlAllocate:
    case kFlResetHeap:
      return cost::kAllocate;
    case kFlBarrier:
      return cost::kBarrier;
    default:
      return 1;
  }
}

}  // namespace

Launch::Launch(Dpu& dpu, const LaunchOptions& options)
    : dpu_(dpu), image_(*dpu.image_), options_(options) {
  for (uint32_t id = 0; id < kTasklets; ++id) {
    Context& context = tasklets_[id].context;
    context.id = id;
    context.next = image_.entry;
    context.stack_floor = image_.stacks_start() + id * image_.stack_bytes;
    context.lowest_stack = context.x[kStackRegister] = context.stack_floor + image_.stack_bytes;
    context.x[kReturnRegister] = kCodeBase + 4 * (image_.code.size() - 1);
  }
  counters_.wram_bytes = dpu.heap_;
}

Counters Launch::run() {
  while (Tasklet* tasklet = advance()) {
    check_progress();
    if (tasklet->request == nullptr) {
      resume(*tasklet);
    } else {
      serve(*tasklet);
    }
  }
  for (const Tasklet& tasklet : tasklets_) {
    const Context& context = tasklet.context;
    if (tasklet.state != State::kStopped) {
      trap(tasklet, context.next - 1,
           tasklet.state == State::kSpinning ? "a deadlock on a mutex" : "a deadlock at a barrier");
    }
    counters_.stack_bytes = std::max<int64_t>(
        counters_.stack_bytes, context.stack_floor + image_.stack_bytes - context.lowest_stack);
  }
  counters_.cycles = std::llround(cycle_);
  return counters_;
}

Launch::Tasklet* Launch::advance() {
  int issuing = 0;
  Tasklet* first_running = nullptr;
  Tasklet* first_in_dma = nullptr;
  for (Tasklet& tasklet : tasklets_) {
    issuing += tasklet.state == State::kRunning || tasklet.state == State::kSpinning;
    if (tasklet.state != State::kRunning && tasklet.state != State::kInDma) continue;
    Tasklet*& first = tasklet.state == State::kRunning ? first_running : first_in_dma;
    if (first == nullptr || tasklet.until < first->until) first = &tasklet;
  }
  if (first_running == nullptr && first_in_dma == nullptr) return nullptr;
  const double period = std::max(issuing, cost::kIssueInterval);
  const bool dma_first = first_running == nullptr ||
                         (first_in_dma != nullptr &&
                          first_in_dma->until - cycle_ < (first_running->until - turn_) * period);
  const double turns =
      dma_first ? (first_in_dma->until - cycle_) / period : first_running->until - turn_;
  cycle_ += turns * period;
  turn_ += turns;
  issued_ += turns * issuing;
  return dma_first ? first_in_dma : first_running;
}

void Launch::resume(Tasklet& tasklet) {
  Burst burst;
  try {
    burst = interpret(image_, tasklet.context, dpu_.wram_.data(), options_.profile);
  } catch (const Trap& cause) {
    trap(tasklet, tasklet.context.next, cause.what());
  }
  if (burst.request != nullptr) {
    const int cost = request_cost(*burst.request);
    if (!options_.profile.empty()) options_.profile[tasklet.context.next - 1] += cost;
    burst.instructions += cost;
    ++burst.interpreted;
  }
  counters_.instructions += burst.instructions;
  counters_.interpreted += burst.interpreted;
  tasklet.state = State::kRunning;
  tasklet.request = burst.request;
  tasklet.until = turn_ + static_cast<double>(burst.instructions);
}

void Launch::serve(Tasklet& tasklet) {
  const Instruction& request = *std::exchange(tasklet.request, nullptr);
  if (request.opcode == Opcode::kStop) {
    tasklet.state = State::kStopped;
    return;
  }
  auto& x = tasklet.context.x;
  const uint32_t a = x[request.rs1];
  const uint32_t b = x[request.rs2];
  // Unless the request blocks the tasklet, its `until` is still now, so `run` resumes it.
  try {
    switch (request.value) {
      case kFlMramRead:
      case kFlMramWrite:
        return transfer(tasklet, request.value == kFlMramWrite, a, b,
                        x[request.rd % kSinkRegister]);
      case kFlAllocate:
        x[request.rd] = allocate(a);
        return;
      case kFlResetHeap:
        x[request.rd] = dpu_.heap_ = image_.heap_start();
        return;
      case kFlBarrier:
        return reach_barrier(tasklet, a);
      case kFlLock:
        if (try_lock(a)) return;
        tasklet.state = State::kSpinning;
        tasklet.awaited = a;
        return;
      case kFlTryLock:
        x[request.rd] = try_lock(a);
        return;
      case kFlUnlock:
        return unlock(a);
      case kFlConfigureCounter:
      case kFlReadCounter:  // A read has zero operands, which leave the configuration as it is.
        x[request.rd] = configure_counter(a, b != 0);
        return;
      default:
        fail<Trap>("a call of halt");
    }
  } catch (const Trap& cause) {
    trap(tasklet, tasklet.context.next - 1, cause.what());
  }
}

void Launch::transfer(Tasklet& tasklet, bool write, uint32_t wram, uint32_t mram, uint32_t bytes) {
  check_dma(wram, mram, bytes);
  check_wram(wram, bytes);
  const std::span<uint8_t> buffer(dpu_.wram_.data() + wram, bytes);
  if (write) {
    dpu_.mram_.write(mram - kFlMramBase, buffer);
  } else {
    dpu_.mram_.read(mram - kFlMramBase, buffer);
  }
  const int64_t cycles = cost::dma_cycles(write, bytes);
  ++counters_.dma_transfers;
  counters_.dma_bytes += bytes;
  counters_.dma_cycles += cycles;
  tasklet.state = State::kInDma;
  tasklet.until = dma_free_ = std::max(dma_free_, cycle_) + static_cast<double>(cycles);
}

uint32_t Launch::allocate(uint32_t bytes) {
  const int64_t end = dpu_.heap_ + mram_aligned(bytes);
  // The SDK's allocator does not hand out the last byte either.
  if (end >= kWramBytes) {
    fail<Trap>("a heap overflow: {} bytes are wanted, and {} are left", bytes,
               kWramBytes - dpu_.heap_);
  }
  poison({dpu_.wram_.data() + dpu_.heap_, bytes}, dpu_.heap_);
  counters_.wram_bytes = std::max(counters_.wram_bytes, end);
  return std::exchange(dpu_.heap_, end);
}

void Launch::reach_barrier(Tasklet& tasklet, uint32_t address) {
  check_wram(address, 1);
  tasklet.state = State::kAtBarrier;
  tasklet.awaited = address;
  const auto waits = [&](const Tasklet& other) {
    return other.state == State::kAtBarrier && other.awaited == address;
  };
  if (std::ranges::count_if(tasklets_, waits) < dpu_.wram_[address]) return;
  // The last to arrive wakes the others one by one.
  tasklet.state = State::kRunning;
  for (Tasklet& other : tasklets_) {
    if (!waits(other)) continue;
    other.state = State::kRunning;
    other.until = turn_;
    tasklet.until += cost::kResume;
    counters_.instructions += cost::kResume;
    if (!options_.profile.empty()) options_.profile[tasklet.context.next - 1] += cost::kResume;
  }
}

bool Launch::try_lock(uint32_t address) {
  check_wram(address, 1);
  return std::exchange(dpu_.wram_[address], 1) == 0;
}

void Launch::unlock(uint32_t address) {
  check_wram(address, 1);
  Tasklet* next_owner = nullptr;
  for (Tasklet& other : tasklets_) {
    if (other.state != State::kSpinning || other.awaited != address) continue;
    if (next_owner == nullptr || other.until < next_owner->until) next_owner = &other;
  }
  if (next_owner == nullptr) {
    dpu_.wram_[address] = 0;
    return;
  }
  counters_.spin_instructions += std::llround(turn_ - next_owner->until);
  next_owner->state = State::kRunning;
  next_owner->until = turn_;
}

double Launch::counter_source() const {
  if (counter_mode_ == 1) return cycle_;
  return counter_mode_ == 2 ? issued_ : 0;
}

uint32_t Launch::configure_counter(uint32_t mode, bool reset) {
  const double count = counter_source() - counter_origin_;
  if (mode != 0) counter_mode_ = mode;
  counter_origin_ = counter_source() - (reset ? 0 : count);
  return static_cast<uint32_t>(std::llround(count) >> 4);
}

void Launch::check_progress() const {
  if (options_.cancelled != nullptr && options_.cancelled->load(std::memory_order_relaxed)) {
    fail<Trap>("Pim: the program {} was cancelled", image_.name);
  }
  if (cycle_ > static_cast<double>(options_.most_cycles)) {
    fail<Trap>("Pim: the program {} has not ended after {} cycles", image_.name,
               options_.most_cycles);
  }
}

void Launch::trap(const Tasklet& tasklet, uint32_t number, std::string_view what) const {
  fail<Trap>("Pim: tasklet {} of {}: {}", tasklet.context.id, image_.locate(number), what);
}

}  // namespace feedline::pim
