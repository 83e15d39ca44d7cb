#include "io/remote/state_lock.h"

#include <pthread.h>

namespace feedline::remote {
namespace {

std::mutex state_mutex;

void lock() { state_mutex.lock(); }
void unlock() { state_mutex.unlock(); }

// Register at load time. With lazy registration, a child that was forked during the first use would
// wait for that use for ever.
[[maybe_unused]] const int kForkHandler = pthread_atfork(lock, unlock, unlock);

}  // namespace

std::unique_lock<std::mutex> lock_remote_state() { return std::unique_lock(state_mutex); }

}  // namespace feedline::remote
