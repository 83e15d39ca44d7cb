#include "profiling/probe.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <map>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "core/threads/clock.h"
#include "core/threads/interrupt.h"
#include "executors/cuda/host/field_lowering.h"
#include "feedline/loader.h"
#include "io/file.h"
#include "ops/prefix.h"
#include "pipeline/pipeline.h"
#include "pipeline/source_identity.h"
#include "prepare/sample_maker.h"
#include "prepare/unpacked_record.h"
#include "store/index_store.h"

namespace feedline {
namespace {

// A larger result, such as an hour of audio before its crop, is never computed. Its time then
// counts for the next step.
constexpr int64_t kMostBytesMade = 128'000'000;
// Unpacking a JPEG takes longer than all its timings together. So it is tried only on this many
// bytes of files, and the others are assumed to give the same result for each byte.
constexpr int64_t kBytesToUnpack = 1'000'000;

struct Time {
  double cpu = 0;
  double wall = 0;  // Without the time spent waiting for a core.

  void operator+=(const Time& more) {
    cpu += more.cpu;
    wall += more.wall;
  }
};

// How long each thread has been ready to run, but without a core. Empty if the kernel does not say.
using QueueTimes = std::map<std::filesystem::path, double>;

QueueTimes queue_times(bool of_all_threads) {
  QueueTimes times;
  const auto add = [&](const std::filesystem::path& thread) {
    int64_t running = 0;
    int64_t queued = 0;
    if (std::ifstream(thread / "schedstat") >> running >> queued) {
      times[thread] = 1e-9 * static_cast<double>(queued);
    }
  };
  if (!of_all_threads) {
    add("/proc/thread-self");
    return times;
  }
  std::error_code ignored;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
    add(thread.path());
  }
  return times;
}

// Python code that is not thread-safe runs on a thread of its own.
bool may_use_another_thread(const Pipeline& pipeline) {
  return !pipeline.is_pure() ||
         std::ranges::any_of(leaves_of(pipeline.source()),
                             [](const Source* leaf) { return as_user_dataset(*leaf) != nullptr; });
}

int64_t size_of(const LazyField& lazy) {
  if (lazy.field.unread && !lazy.is_pending()) return lazy.field.unread->size;
  return static_cast<int64_t>(Array(lazy.dtype(), lazy.shape(), nullptr).byte_size());
}

bool has_pending_jpeg(const LazySample& sample) {
  return std::ranges::any_of(sample, [](const auto& entry) {
    const Chain* chain = entry.second.chain();
    return chain != nullptr && chain->header() && chain->header()->codec == &kJpegCodec;
  });
}

Value describe(const Operator& step) {
  constexpr std::array kDemands{"integers", "filters", "floats", "sharing", "values"};
  return Dict{{"name", step.name()},
              {"demand", kDemands.at(static_cast<size_t>(step.most_demanding().requirement()))},
              {"is_deterministic", step.is_deterministic()},
              {"is_pure", step.is_pure()},
              {"is_of_samples", step.scope() == Scope::kSample}};
}

class Probe {
 public:
  Probe(SourcePtr source, const std::vector<Op>& ops)
      : pipeline_(std::move(source), steps_of(ops)),
        count_(steps_.ops().size()),
        prefix_(steps_.ops()),
        cuts_(count_ + 1) {
    for (size_t step = 0; step < count_; ++step) {
      if (step_at(step).most_demanding().requirement() == Requirement::kValues)
        first_for_gpu_ = step + 1;
    }
  }

  const Source& source() const { return pipeline_.source(); }
  size_t samples() const { return samples_.size(); }

  /// Times one sample. Throws DataError for a bad one, which then adds nothing to the result.
  void add(int64_t index) {
    SampleRunner sample;
    const Time reading = time_of([&] {
      // The key stays the same, so that the sample has the same draws from every cut.
      sample = pipeline_.start(pipeline_.read(index), index, {.position = samples()}, backend_);
    });
    for (const auto& [name, lazy] : sample.fields()) {
      fields_.insert(name);
      is_lazy_ |= lazy.field.unread != nullptr;
    }
    finish(sample.clone());  // This run is not timed, since it may index a JPEG.

    const SampleRunner as_read = sample.clone();
    std::vector<Cut> cuts(count_ + 1);
    for (size_t cut = 0; cut <= count_; ++cut) {
      check_interrupt();
      if (cut > 0) advance(sample, cut);
      cuts[cut] = measure(sample, cut);
    }
    if (stores_only_decoding(prefix_)) add_unpacked(as_read, cuts[0], cuts[1]);
    for (size_t cut = 0; cut <= count_; ++cut) cuts_[cut] += cuts[cut];
    reading_ += reading;
    samples_.emplace_back(
        Dict{{"name", source().name(index)}, {"seconds", reading.wall + cuts[0].rest.wall}});
  }

  Value result() const {
    const double share = 1 / static_cast<double>(samples());
    List steps;
    for (const Op& step : steps_.ops()) steps.push_back(describe(step.implementation()));
    List cuts;
    for (const Cut& cut : cuts_) {
      const bool suits_gpu = cuts.size() >= first_for_gpu_;
      cuts.emplace_back(Dict{{"bytes", static_cast<double>(cut.bytes) * share},
                             {"cpu", cut.rest.cpu * share},
                             {"wall", cut.rest.wall * share},
                             {"handover", suits_gpu ? Value(cut.handover * share) : Value()}});
    }
    return Dict{{"read", Dict{{"cpu", reading_.cpu * share},
                              {"wall", reading_.wall * share},
                              {"is_lazy", is_lazy_},
                              {"fields", List(fields_.begin(), fields_.end())}}},
                {"steps", steps},
                {"cuts", cuts},
                {"worth_keeping", static_cast<int64_t>(prefix_.worth_keeping)},
                {"ray_cut", static_cast<int64_t>(RemoteSplit::where_smallest(steps_.ops()))},
                {"prepared", describe_prepared(share)},
                {"samples", samples_}};
  }

 private:
  struct Cut {
    int64_t bytes = 0;
    Time rest;
    double handover = 0;

    void operator+=(const Cut& more) {
      bytes += more.bytes;
      rest += more.rest;
      handover += more.handover;
    }
  };

  /// Totals over the samples that have a JPEG which `prepare` unpacks, or is assumed to.
  struct Jpegs {
    int64_t file_bytes = 0;
    int64_t pixel_bytes = 0;
    // These are of the samples on which that was tried.
    int64_t tried_bytes = 0;
    int64_t stored_bytes = 0;
    double extra_cpu = 0;
  };

  template <typename Work>
  Time time_of(const Work& work) const {
    QueueTimes queued = queue_times(uses_other_threads_);
    const Clock::time_point start = Clock::now();
    const double cpu_before = cpu_seconds_();
    work();
    const double cpu = cpu_seconds_() - cpu_before;
    const double wall = std::chrono::duration<double>(Clock::now() - start).count();
    if (cpu >= wall) return {wall, wall};
    // Otherwise a busy machine would look like slow storage.
    double blocked = wall - cpu;
    for (const auto& [thread, seconds] : queue_times(uses_other_threads_)) {
      blocked -= seconds - queued[thread];
    }
    return {cpu, cpu + std::max(blocked, 0.0)};
  }

  const Operator& step_at(size_t step) const { return steps_.ops()[step].implementation(); }

  void advance(SampleRunner& sample, size_t cut) {
    sample.run_to(cut, backend_);
    for (auto& [name, lazy] : sample.fields()) {
      const bool must_wait = lazy.chain() && lazy.chain()->awaits_resampling();
      if (!must_wait && size_of(lazy) <= kMostBytesMade) lazy.compute(backend_);
    }
  }

  Cut measure(const SampleRunner& sample, size_t cut) {
    Cut result;
    for (const auto& [name, lazy] : sample.fields()) result.bytes += size_of(lazy);
    SampleRunner for_cpu = sample.clone();
    result.rest = time_of([&] { finish(std::move(for_cpu)); });
    if (cut < first_for_gpu_) return result;
    SampleRunner for_gpu = sample.clone();
    result.handover = time_of([&] { hand_over(std::move(for_gpu)); }).cpu;
    return result;
  }

  void add_unpacked(const SampleRunner& as_read, const Cut& file, const Cut& pixels) {
    SampleRunner decoded = as_read.clone();
    decoded.run_to(1, backend_);
    if (!has_pending_jpeg(decoded.fields())) return;
    if (jpegs_.tried_bytes < kBytesToUnpack) {
      const std::optional<UnpackedField> unpacked = unpack_pending_jpeg(decoded.fields(), backend_);
      if (!unpacked) return;  // A rare kind of file must not stand for the others.
      const Cut stored = measure_unpacked(as_read.clone(), *unpacked);
      jpegs_.tried_bytes += file.bytes;
      jpegs_.stored_bytes += stored.bytes;
      jpegs_.extra_cpu += stored.rest.cpu - pixels.rest.cpu;
    }
    jpegs_.file_bytes += file.bytes;
    jpegs_.pixel_bytes += pixels.bytes;
  }

  Cut measure_unpacked(SampleRunner sample, const UnpackedField& unpacked) {
    Field& field = sample.fields()[unpacked.name].field;
    field.array = unpacked.file;
    field.unread = nullptr;
    Cut result;
    for (const auto& [name, lazy] : sample.fields()) result.bytes += size_of(lazy);
    result.rest = time_of([&] {
      sample.run_to(1, backend_);
      sample.fields()[unpacked.name].chain()->mark_unpacked(nullptr);
      finish(std::move(sample));
    });
    return result;
  }

  Value describe_prepared(double share) const {
    const double scale = static_cast<double>(jpegs_.file_bytes) /
                         static_cast<double>(std::max<int64_t>(jpegs_.tried_bytes, 1));
    const int64_t others = cuts_[prefix_.worth_keeping].bytes - jpegs_.pixel_bytes;
    const double bytes =
        static_cast<double>(others) + scale * static_cast<double>(jpegs_.stored_bytes);
    return Dict{{"bytes", bytes * share}, {"extra_cpu", scale * jpegs_.extra_cpu * share}};
  }

  void finish(SampleRunner sample) {
    for (auto& [name, lazy] : sample.run(backend_).fields()) compute(lazy);
  }

  // Does the host's part of the work of having a GPU run the remaining steps.
  void hand_over(SampleRunner sample) {
    for (auto& [name, lazy] : sample.run(backend_, {.on_gpu = true}).fields()) {
      const std::optional<cuda::Lowered> lowered =
          lazy.is_pending() ? cuda::lower(lazy, backend_, *indexes_, workspace_, false)
                            : std::nullopt;
      if (!lowered) {
        compute(lazy);
        continue;
      }
      for (const cuda::GpuProgram::BufferSpec& need : lowered->program.buffers()) {
        if (need.write) need.write(static_cast<uint8_t*>(scratch(need.bytes).get()));
      }
    }
  }

  void compute(LazyField& lazy) {
    lazy.compute(backend_, lazy.is_pending() ? scratch(size_of(lazy)) : nullptr);
  }

  // Stands in for a batch's buffer, which is reused and so takes no page faults.
  const std::shared_ptr<void>& scratch(size_t bytes) {
    if (!scratch_ || scratch_bytes_ < bytes) {
      scratch_bytes_ = std::max<size_t>(2 * bytes, 1);
      scratch_ = Array(DType::kUint8, {static_cast<int64_t>(scratch_bytes_)}).memory();
    }
    return scratch_;
  }

  const Pipeline pipeline_;
  const bool uses_other_threads_ = may_use_another_thread(pipeline_);
  double (*const cpu_seconds_)() = uses_other_threads_ ? process_seconds : thread_seconds;
  const Sequence& steps_ = pipeline_.steps();
  const size_t count_;
  const Prefix prefix_;
  size_t first_for_gpu_ = 0;
  const cuda::Workspace workspace_ = cuda::Workspace::within(Settings().gpu_memory);
  const std::shared_ptr<IndexStore> indexes_ =
      std::make_shared<IndexStore>(IndexStore::Location::from_environment());
  cpu::CpuBackend backend_{indexes_};
  std::shared_ptr<void> scratch_;
  size_t scratch_bytes_ = 0;

  // Added up over the samples.
  Time reading_;
  std::vector<Cut> cuts_;
  Jpegs jpegs_;
  std::set<std::string> fields_;
  bool is_lazy_ = false;
  List samples_;
};

}  // namespace

Value probe(SourcePtr source, const std::vector<Op>& ops, std::span<const int64_t> indices,
            double seconds) {
  Probe probe(std::move(source), ops);
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  std::optional<DataError> last_error;
  for (const int64_t index : indices) {
    if (probe.samples() >= 2 && Clock::now() > deadline) break;
    if (index < 0 || index >= probe.source().size()) throw Error("profile: no such sample");
    try {
      probe.add(index);
    } catch (const DataError& cause) {
      last_error.emplace(index, probe.source().name(index), cause.reason());
    }
  }
  if (probe.samples() > 0) return probe.result();
  if (last_error) throw DataError(*last_error);
  throw Error("profile: there is no sample to time");
}

}  // namespace feedline
