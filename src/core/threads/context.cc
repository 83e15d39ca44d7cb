#include "core/threads/context.h"

#include <cxxabi.h>
#include <sys/mman.h>

#include <new>
#include <utility>

// GCC defines a macro for each sanitizer, and Clang has a feature.
#ifdef __has_feature
#define FEEDLINE_HAS_FEATURE(name) __has_feature(name)
#else
#define FEEDLINE_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || FEEDLINE_HAS_FEATURE(address_sanitizer)
#include <sanitizer/asan_interface.h>
#define FEEDLINE_IF_ASAN(statement) statement
#else
#define FEEDLINE_IF_ASAN(statement)
#endif

#if defined(__SANITIZE_THREAD__) || FEEDLINE_HAS_FEATURE(thread_sanitizer)
#include <sanitizer/tsan_interface.h>
#define FEEDLINE_IF_TSAN(statement) statement
#else
#define FEEDLINE_IF_TSAN(statement)
#endif

namespace feedline {
namespace {

// Only the pages that are touched take memory. A read touches a few.
constexpr size_t kStackBytes = size_t{1} << 20;
constexpr size_t kStackGuardBytes = size_t{1} << 16;

// makecontext passes no pointer portably.
thread_local ExecutionContext* context_being_entered = nullptr;

void* map_stack() {
  void* stack = mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED) throw std::bad_alloc();
  if (mprotect(stack, kStackGuardBytes, PROT_NONE) == 0) return stack;
  munmap(stack, kStackBytes);
  throw std::bad_alloc();
}

}  // namespace

ExecutionContext::ExecutionContext(std::function<void()> body)
    : body_(std::move(body)), stack_(map_stack()) {
  getcontext(&inner_);
  inner_.uc_stack = {.ss_sp = stack_, .ss_flags = 0, .ss_size = kStackBytes};
  makecontext(&inner_, enter, 0);
  // ASan would erase what it knows of the frames on this stack at each switch to it.
  FEEDLINE_IF_ASAN(inner_.uc_stack = {});
  FEEDLINE_IF_TSAN(inner_for_tsan_ = __tsan_create_fiber(0));
}

ExecutionContext::~ExecutionContext() {
  FEEDLINE_IF_TSAN(__tsan_destroy_fiber(inner_for_tsan_));
  FEEDLINE_IF_ASAN(__asan_unpoison_memory_region(stack_, kStackBytes));
  munmap(stack_, kStackBytes);
}

// A body may suspend within a catch block, while another one throws.
void ExecutionContext::swap_exceptions() {
  auto* of_thread = reinterpret_cast<Exceptions*>(abi::__cxa_get_globals());
  std::swap(of_thread->caught, exceptions_.caught);
  std::swap(of_thread->uncaught, exceptions_.uncaught);
}

bool ExecutionContext::resume() {
  context_being_entered = this;
  swap_exceptions();
  FEEDLINE_IF_ASAN(void* frames = nullptr);
  FEEDLINE_IF_ASAN(__sanitizer_start_switch_fiber(&frames, stack_, kStackBytes));
  FEEDLINE_IF_TSAN(outer_for_tsan_ = __tsan_get_current_fiber());
  FEEDLINE_IF_TSAN(__tsan_switch_to_fiber(inner_for_tsan_, 0));
  swapcontext(&outer_, &inner_);
  FEEDLINE_IF_ASAN(__sanitizer_finish_switch_fiber(frames, nullptr, nullptr));
  swap_exceptions();
  return has_ended_;
}

void ExecutionContext::suspend() {
  FEEDLINE_IF_ASAN(void* frames = nullptr);
  FEEDLINE_IF_ASAN(__sanitizer_start_switch_fiber(has_ended_ ? nullptr : &frames, outer_stack_,
                                                  outer_stack_bytes_));
  FEEDLINE_IF_TSAN(__tsan_switch_to_fiber(outer_for_tsan_, 0));
  swapcontext(&inner_, &outer_);
  FEEDLINE_IF_ASAN(__sanitizer_finish_switch_fiber(frames, nullptr, nullptr));
}

void ExecutionContext::enter() {
  ExecutionContext& self = *context_being_entered;
  FEEDLINE_IF_ASAN(
      __sanitizer_finish_switch_fiber(nullptr, &self.outer_stack_, &self.outer_stack_bytes_));
  self.body_();
  self.has_ended_ = true;
  self.suspend();
}

}  // namespace feedline
