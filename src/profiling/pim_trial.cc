#include "profiling/pim_trial.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/hash.h"
#include "core/threads/clock.h"
#include "core/threads/interrupt.h"
#include "core/threads/parallel.h"
#include "store/index_store.h"

namespace feedline {
namespace {

// On hardware the engine looks two rounds ahead: one runs while the next fills.
constexpr int64_t kRoundSamples = pim::DispatchLimits{}.full_round * pim::kDpusPerRank;
// With this many resident samples, a round is a random draw from them, as from a large dataset.
constexpr int64_t kResidentSamples = 32 * pim::kDpusPerRank;
constexpr int64_t kMaxResidentBytes = int64_t{pim::kMramBytes} / 2 * pim::kDpusPerRank;
// The outputs of two batches of 64.
constexpr size_t kOutputs = 128;
// This is far more than fixed point loses, and is meant to catch a wrong kernel.
constexpr double kMaxAudioError = 0.01;

double ratio(int64_t a, int64_t b) {
  return static_cast<double>(a) / static_cast<double>(std::max<int64_t>(b, 1));
}

/// Returns the largest difference as a fraction of the peak, or infinity if a field that is not
/// audio differs at all.
double difference(const Field& actual, const Field& expected) {
  if (actual.array.shape() != expected.array.shape()) return INFINITY;
  if (std::ranges::equal(actual.array.bytes(), expected.array.bytes())) return 0;
  if (expected.kind != Kind::kAudio) return INFINITY;
  float peak = 0;
  float largest = 0;
  for (int64_t i = 0; i < expected.array.size(); ++i) {
    const float wanted = expected.array.data<float>()[i];
    const float error = std::abs(actual.array.data<float>()[i] - wanted);
    if (std::isnan(error)) return INFINITY;
    peak = std::max(peak, std::abs(wanted));
    largest = std::max(largest, error);
  }
  return largest / peak;
}

pim::Transfers since(const pim::Transfers& now, const pim::Transfers& then) {
  return {.count = now.count - then.count,
          .useful_bytes = now.useful_bytes - then.useful_bytes,
          .padded_bytes = now.padded_bytes - then.padded_bytes,
          .bus_bytes = now.bus_bytes - then.bus_bytes,
          .length_bytes = now.length_bytes - then.length_bytes};
}

pim::Traffic since(const pim::Traffic& now, const pim::Traffic& then) {
  return {.to_dpus = since(now.to_dpus, then.to_dpus),
          .from_dpus = since(now.from_dpus, then.from_dpus),
          .program_loads = since(now.program_loads, then.program_loads),
          .launches = now.launches - then.launches};
}

}  // namespace

PimTrial::PimTrial(SourcePtr source, std::vector<Op> ops, bool in_memory)
    : pipeline_(std::move(source), std::move(ops)),
      indexes_(std::make_shared<IndexStore>(IndexStore::Location::from_environment())),
      backend_(indexes_),
      outputs_(kOutputs),
      round_(kRoundSamples) {
  const auto is_placed = [](const Sequence::Segment& segment) { return segment.place != nullptr; };
  if (std::ranges::count_if(pipeline_.steps().segments(), is_placed) != 1 || size() == 0) {
    throw ConfigError("pim report: a case needs samples, and exactly one On");
  }
  segment_ = *std::ranges::find_if(pipeline_.steps().segments(), is_placed);
  while (in_memory && std::ssize(preloaded_) < size()) {
    preloaded_.push_back(pipeline_.source().read(std::ssize(preloaded_)));
  }
}

SampleRunner PimTrial::plan_sample(int64_t number, Backend& backend, bool for_dpus) const {
  Sample read = preloaded_.empty() ? pipeline_.source().read_lazily(number) : preloaded_[number];
  SampleRunner sample(pipeline_.steps(), {make_lazy(std::move(read))},
                      {.position = static_cast<uint64_t>(number)});
  sample.run_to(segment_.begin, backend);
  if (for_dpus) {
    for (auto& [name, field] : sample.fields()) field.compute_so_far(backend);
  }
  sample.run_to(segment_.end, backend);
  return sample;
}

void PimTrial::finish(SampleRunner& sample) {
  LazySample& fields = sample.run(backend_).fields();
  auto& outputs = outputs_[next_output_++ % kOutputs];
  for (auto& [name, field] : fields) {
    Array& output = outputs[name];
    const bool is_media = field.chain() || field.audio_chain();
    if (is_media && (!output.memory() || output.shape() != field.shape())) {
      output = Array(field.dtype(), field.shape());
    }
    field.compute(backend_, is_media ? output.memory() : nullptr);
  }
}

PimTrial::Simulated PimTrial::simulate_sample(int64_t number) const {
  cpu::CpuBackend backend(indexes_);
  SampleRunner sample = plan_sample(number, backend, true);
  LazySample& fields = sample.fields();
  const pim::SampleTasks work = module_.lower_sample(fields, indexes_.get(), pim::kDpusPerRank);
  Simulated result;
  for (const pim::Task& task : work.tasks) {
    std::optional<pim::Recording> recording = module_.record(task);
    if (!recording) return {};
    result.recordings.push_back(std::move(*recording));
  }
  result.offloaded = work.deliver(fields) && !work.tasks.empty();

  SampleRunner on_cpu = plan_sample(number, backend, false);
  for (auto& [name, expected] : on_cpu.fields()) {
    expected.compute(backend);
    fields[name].compute(backend);
    result.error = std::max(result.error, difference(fields[name].field, expected.field));
    if (result.error > kMaxAudioError) {
      fail<DeviceError>(R"(pim report: a simulated DPU and the CPU disagree on "{}" of {})", name,
                        pipeline_.source().name(number));
    }
  }
  return result;
}

Value PimTrial::simulate() {
  simulated_.resize(size());
  parallel_for(size(), [&](int64_t number) {
    try {
      simulated_[number] = simulate_sample(number);
    } catch (const DataError& cause) {
      throw DataError(number, pipeline_.source().name(number), cause.reason());
    }
  });
  make_resident();

  pim::Counters sum;
  int64_t offloaded = 0;
  double error = 0;
  for (const Simulated& sample : simulated_) {
    if (!sample.offloaded) continue;
    ++offloaded;
    error = std::max(error, sample.error);
    for (const pim::Recording& recording : sample.recordings) {
      for (const pim::Counters& pass : recording.passes) sum += pass;
    }
  }
  return Dict{{"offloaded", offloaded},
              {"largest_error", error},
              {"cycles", ratio(sum.cycles, offloaded)},
              {"instructions", ratio(sum.instructions, offloaded)},
              {"dma_bytes", ratio(sum.dma_bytes, offloaded)},
              {"dma_cycles", ratio(sum.dma_cycles, offloaded)}};
}

void PimTrial::add_task(pim::Task task, const pim::Recording& recording, int64_t copy) {
  if (task.resident_key) *task.resident_key += mix_bits(copy);
  replay_->add(std::move(task), recording);
}

// Replays the first epoch of a dataset that consists of many copies of the samples.
void PimTrial::make_resident() {
  int64_t bytes = 0;
  for (const Simulated& sample : simulated_) {
    for (const pim::Recording& recording : sample.recordings) {
      if (recording.task.resident_key) bytes += recording.task.input_bytes;
    }
  }
  if (bytes == 0) return;
  copies_ = std::clamp<int64_t>(kMaxResidentBytes / bytes, 1, divide_up(kResidentSamples, size()));
  for (int64_t position = 0; position < copies_ * size(); ++position) {
    for (const pim::Recording& recording : simulated_[position % size()].recordings) {
      add_task(recording.task, recording, position / size());
    }
    if ((position + 1) % kRoundSamples == 0) replay_->run();
  }
  replay_->run();
  first_epoch_ = replay_->statistics().work;
}

double PimTrial::time_cpu(double seconds) {
  const double start = thread_seconds();
  int64_t done = 0;
  // Time whole passes, so that all samples count equally, and use every output at least once.
  for (; done % size() != 0 || done < int64_t{kOutputs} || thread_seconds() - start < seconds;
       ++done) {
    check_interrupt();
    SampleRunner sample = plan_sample(done % size(), backend_, false);
    finish(sample);
  }
  return (thread_seconds() - start) / static_cast<double>(done);
}

Value PimTrial::replay_round() {
  if (simulated_.empty()) throw Error("pim report: simulate before replaying");
  const double start = thread_seconds();
  for (RoundSample& item : round_) {
    check_interrupt();
    const auto copy = static_cast<int64_t>(mix_bits(replayed_ + 1) % copies_);
    item.number = replayed_++ % size();
    item.sample = plan_sample(item.number, backend_, true);
    item.work = {};  // Frees the last round's arrays, so that this one can reuse their memory.
    item.work = module_.lower_sample(item.sample.fields(), indexes_.get(), pim::kDpusPerRank);
    const auto& recordings = simulated_[item.number].recordings;
    for (size_t task = 0; task < recordings.size(); ++task) {
      add_task(std::move(item.work.tasks.at(task)), recordings[task], copy);
    }
  }
  const double sent = thread_seconds();
  const double all_before = process_seconds();
  replay_->run();
  const double runtime = process_seconds() - all_before;
  const double returned = thread_seconds();
  for (RoundSample& item : round_) {
    check_interrupt();
    if (!simulated_[item.number].recordings.empty()) item.work.deliver(item.sample.fields());
    finish(item.sample);
  }
  // The rank is idle while its thread packs and unpacks, so that time is reported separately.
  const double packing = std::max(runtime - (returned - sent), 0.0);
  return Dict{{"before", (returned - start) / kRoundSamples},
              {"packing", packing / kRoundSamples},
              {"after", (thread_seconds() - returned) / kRoundSamples}};
}

Value PimTrial::model(const std::vector<int64_t>& ranks) const {
  const pim::Statistics all = replay_->statistics();
  const int64_t busy = all.work.counters.cycles - first_epoch_.counters.cycles;
  const int64_t occupied = all.work.occupied_cycles - first_epoch_.occupied_cycles;
  const pim::Traffic traffic = since(all.work.traffic, first_epoch_.traffic);
  const double per_sample = ratio(1, replayed_);
  List link;
  for (const int64_t count : ranks) {
    const pim::Seconds seconds = module_.link_seconds(traffic, static_cast<int>(count));
    link.emplace_back(List{seconds.low * per_sample, seconds.high * per_sample});
  }
  return Dict{{"resident", all.resident_hits > 0},
              {"balance", ratio(busy, occupied)},
              {"rank_seconds", ratio(occupied, replayed_) / pim::kClockHertz / pim::kDpusPerRank},
              {"bytes_to_dpus", ratio(traffic.to_dpus.padded_bytes, replayed_)},
              {"bytes_from_dpus", ratio(traffic.from_dpus.padded_bytes, replayed_)},
              {"link_seconds", link}};
}

}  // namespace feedline
