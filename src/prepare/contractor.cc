#include "prepare/contractor.h"

#include <algorithm>
#include <chrono>

#include "backends/cpu/cpu_backend.h"
#include "core/fail.h"
#include "core/packing.h"
#include "core/threads/parallel.h"

namespace feedline {

Array make_records(const Source& source, const std::vector<Op>& ops, int64_t first, int64_t count,
                   int threads) {
  if (first < 0 || count < 0 || count > source.size() - first) throw Error("no such samples");
  const Prefix prefix(ops);
  const SampleMaker maker(source, prefix);
  std::vector<SampleMaker::Made> all(count);
  parallel_for(threads, threads, [&](int64_t thread) {
    cpu::CpuBackend backend;
    for (int64_t i = thread; i < count; i += threads) all[i] = maker.make(first + i, backend);
  });
  Packer packer;
  for (const SampleMaker::Made& made : all) {
    packer.add_number(made.error ? 1 : 0);
    packer.add_text(made.error ? made.error->reason() : made.record);
    packer.add_number(static_cast<int64_t>(made.input));
    packer.add_number(static_cast<int64_t>(made.output));
    packer.add_number(made.is_from_lossy ? 1 : 0);
  }
  return packer.block();
}

int64_t MadeSamples::about_to_read(int64_t index) const {
  if (contractor_ == nullptr) return 1;
  return ordered_.empty() ? std::min(order_size_, end_ - index) : 0;
}

SampleMaker::Made MadeSamples::take(int64_t index, Backend& backend) {
  if (contractor_ == nullptr) return maker_.make(index, backend);
  if (ordered_.empty()) order(index);
  std::optional<SampleMaker::Made> ordered = std::move(ordered_.front());
  ordered_.pop_front();
  if (ordered && !ordered->error) return std::move(*ordered);
  SampleMaker::Made made = maker_.make(index, backend);
  if (ordered && ordered->error && !made.error) {
    fail<DeviceError>("Ray: the worker on {} cannot load {}, though this machine can: {}", node_,
                      source_.name(index), ordered->error->reason());
  }
  return made;
}

void MadeSamples::order(int64_t first) {
  using Clock = std::chrono::steady_clock;
  constexpr int64_t kMostBytes = 16'000'000;
  const int64_t count = about_to_read(first);
  const Clock::time_point start = Clock::now();
  const std::optional<Contractor::Reply> reply = contractor_->make(first, count);
  ordered_.resize(count);
  if (!reply) return;
  node_ = reply->node;
  Unpacker unpacker(reply->message);
  for (std::optional<SampleMaker::Made>& place : ordered_) {
    SampleMaker::Made& made = place.emplace();
    const bool is_bad = unpacker.number(0, 1) == 1;
    made.record = unpacker.text();
    if (is_bad) made.error.emplace(made.record);
    made.input = unpacker.number();
    made.output = unpacker.number();
    made.is_from_lossy = unpacker.number(0, 1) == 1;
  }
  if (Clock::now() - start < std::chrono::milliseconds(200) && reply->message.size() < kMostBytes) {
    order_size_ = 2 * count;
  }
}

}  // namespace feedline
