#include "sources/column_reader.h"

#include <algorithm>

#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "feedline/error.h"
#include "io/file.h"

namespace feedline {
namespace {

constexpr int64_t kMaxAhead = 1 << 17;
// A thread takes a run of neighbours, which may lie in one block of a file.
constexpr int64_t kRunsPerThread = 4;

}  // namespace

Value ColumnReader::next() {
  check_interrupt();
  if (ahead_.empty() && !is_slow()) return source_.cell(column_, next_++);
  if (next_ >= first_ahead_ + std::ssize(ahead_)) fetch_ahead();
  auto& cell = ahead_[next_++ - first_ahead_];
  if (const auto* error = std::get_if<std::exception_ptr>(&cell)) std::rethrow_exception(*error);
  return std::move(std::get<Value>(cell));
}

// A file in the page cache takes far less time than this allows.
bool ColumnReader::is_slow() const {
  using std::chrono::microseconds;
  return may_wait_ && Clock::now() - start_ > microseconds(2000 + 100 * next_);
}

void ColumnReader::fetch_ahead() {
  const int64_t count = std::min(source_.size() - next_, kMaxAhead);
  const int64_t runs = std::min(count, kRequestsInFlight * kRunsPerThread);
  first_ahead_ = next_;
  ahead_.assign(count, Value());
  parallel_for(runs, kRequestsInFlight, [&](int64_t run) {
    for (int64_t i = run * count / runs; i < (run + 1) * count / runs; ++i) {
      check_interrupt();
      // Any other error comes from the storage, and ends the whole fetch at once.
      try {
        ahead_[i] = source_.cell(column_, first_ahead_ + i);
      } catch (const DataError&) {
        ahead_[i] = std::current_exception();
      } catch (const ConfigError&) {
        ahead_[i] = std::current_exception();
      }
    }
  });
}

}  // namespace feedline
