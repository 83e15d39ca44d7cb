#include "io/remote/tables_lock.h"

#include <pthread.h>

namespace feedline::remote {
namespace {

std::mutex tables_mutex;

void lock() { tables_mutex.lock(); }
void unlock() { tables_mutex.unlock(); }

// At load, because a child that was forked during a first use would wait for that use for ever.
[[maybe_unused]] const int kForkHandler = pthread_atfork(lock, unlock, unlock);

}  // namespace

std::unique_lock<std::mutex> lock_tables() { return std::unique_lock(tables_mutex); }

}  // namespace feedline::remote
