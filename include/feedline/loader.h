#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "feedline/op.h"
#include "feedline/sample.h"
#include "feedline/sampler.h"
#include "feedline/source.h"
#include "feedline/value.h"

namespace feedline {

/// What happens to an epoch's last step if it is incomplete: it is delivered as smaller batches,
/// dropped, or padded to the full size.
enum class Last : uint8_t { kPartial, kDrop, kPad };
/// What happens to a bad sample: it throws DataError, or another sample takes its place.
enum class OnError : uint8_t { kRaise, kReplace };

/// The settings of the sample cache. It keeps the samples that are read first, and never evicts
/// one.
struct Cache {
  /// The most bytes to keep in memory.
  int64_t memory = 0;
  /// The most bytes to keep on disk.
  int64_t disk = 0;
  /// The steps that a sample goes through before it is cached: their number, or the name of the
  /// last one.
  Value after = {};
  /// Declares that all loaders with this name have the same source and the same functions.
  std::string name = {};
};

/// A loader's settings. They have the same names and meanings as in Python.
struct Settings {
  /// The number of samples in each rank's batch. It must be set.
  int64_t batch_size = 0;
  /// Whether each epoch has a new random order.
  bool shuffle = false;
  /// The seed of the order and of all random steps. By default each loader gets a different one,
  /// which is the same on every rank and in every run.
  std::optional<int64_t> seed = std::nullopt;
  /// The samples' indices in the order of every epoch, for all ranks together.
  std::optional<std::vector<int64_t>> sampler = std::nullopt;
  /// Returns one epoch's indices, for all ranks together. It is called when the epoch starts, on
  /// the thread that asks for a batch.
  std::function<std::vector<int64_t>(int64_t epoch)> sampler_function = nullptr;
  /// A built-in sampler that gives the order, such as `Sampler("Buckets")`.
  std::optional<Sampler> sampler_object = std::nullopt;
  /// What happens to an epoch's last step if it is incomplete.
  Last last = Last::kPartial;
  /// This process's rank. By default it comes from the launcher's environment variables.
  std::optional<int> rank = std::nullopt;
  /// The number of ranks. By default it comes from the launcher's environment variables.
  std::optional<int> world_size = std::nullopt;
  /// The number of worker threads. By default this rank's part of the usable cores.
  std::optional<int> threads = std::nullopt;
  /// How many batches are prepared ahead. By default the loader chooses.
  std::optional<int> prefetch = std::nullopt;
  /// What happens to a bad sample.
  OnError on_error = OnError::kRaise;
  /// Where batches are delivered: "cpu", "cuda" or "cuda:1". A batch on a GPU is ready for the
  /// default stream. For other streams, see GpuMemory.
  std::string device = "cpu";
  /// The limit on the GPU memory that the loader uses, in bytes.
  int64_t gpu_memory = 2'000'000'000;
  /// The sample cache. By default there is none.
  std::optional<Cache> cache = std::nullopt;
  /// The most reads that may be in flight ahead of the worker threads. By default as many as are
  /// needed.
  std::optional<int> read_ahead = std::nullopt;
  /// Equal loaders on this machine that have the same name here share their batches, so each batch
  /// is prepared only once.
  std::string share = {};
  /// The memory for shared batches, in bytes, for all loaders of that name together.
  int64_t share_memory = 4'000'000'000;
  /// With `OnError::kReplace`, the largest fraction of an epoch's samples that may be bad.
  double max_error_rate = 0.1;
  /// How many seconds to wait for a batch before throwing Error. By default there is no limit.
  std::optional<double> timeout = std::nullopt;
  /// The path of a file that `feedline index` has written, if it is not in the dataset's folder.
  std::string index_file = {};
  /// The number of samples in an epoch, for all ranks together. Each epoch then goes on where the
  /// last one has stopped. By default an epoch is one pass over the source.
  std::optional<int64_t> epoch_size = std::nullopt;
  /// The number of samples in a stream's shuffle buffer. By default 1,000, or fewer if they would
  /// take over 512 MB.
  std::optional<int64_t> shuffle_buffer = std::nullopt;
};

class Engine;
class IteratorHandle;

/// Prepares batches on its own threads. `for (Batch& batch : loader)` runs one epoch.
class FEEDLINE_API Loader {
 public:
  /// Iterates over the batches of one epoch.
  class FEEDLINE_API Iterator {
   public:
    /// Returns the next batch, or nothing at the end of the epoch. It may be called again after it
    /// has thrown DataError.
    std::optional<Batch> next();

    /// Returns the current batch.
    Batch& operator*();
    /// Waits for the next batch, and makes it the current one.
    Iterator& operator++();
    /// Returns whether the epoch has ended.
    bool operator==(std::default_sentinel_t /*end*/) const { return !current_; }

   private:
    friend class Loader;
    explicit Iterator(std::shared_ptr<Engine> engine);

    std::shared_ptr<Engine> engine_;
    std::shared_ptr<IteratorHandle> pass_;
    std::optional<Batch> current_;
  };

  /// Makes a loader that takes each sample of `source` through `ops`. Throws ConfigError for an
  /// invalid setting or pipeline.
  Loader(SourcePtr source, std::vector<Op> ops, Settings settings);
  /// Makes a loader from its JSON form, as `spec` returns it.
  static Loader from_spec(const Value& spec);
  Loader(Loader&&) = default;
  Loader& operator=(Loader&&) = default;

  /// Returns an iterator that has taken no batch yet, for use with `next`.
  Iterator iterate();
  /// Returns an iterator that has taken its first batch, for a range-based for loop.
  Iterator begin();
  /// Returns the sentinel that an iterator equals at the end of its epoch.
  static std::default_sentinel_t end() { return {}; }

  /// Returns the number of batches in the whole current epoch. Throws ConfigError for a stream
  /// without `epoch_size`.
  int64_t size() const;
  /// Returns the number of the current epoch.
  int64_t epoch() const;
  /// Returns the seed of the settings, or else the one that the loader has chosen.
  int64_t seed() const;
  /// Chooses the epoch that the next loop runs.
  void set_epoch(int64_t epoch);
  /// Returns the loader's position, for a checkpoint.
  Value state_dict() const;
  /// Resumes from what `state_dict` returned. Throws ConfigError if the state is from another
  /// source, seed or order. A stream needs this rank's own state, or a list of all ranks' states.
  void load_state_dict(const Value& state);
  /// Returns a copy of the next batch without consuming it, or nothing if the epoch has none left.
  std::optional<Batch> peek();

  /// Returns the loader's JSON form. Throws ConfigError if a part of the loader has none.
  Value spec() const;
  /// Returns a description, for people, of what the loader does and where each step runs.
  std::string explain() const;
  /// Returns the loader's counters and timings so far.
  Value stats() const;
  /// Returns a message for each thing that has kept the cache or sharing from working so far.
  std::vector<std::string> warnings() const;
  /// Returns the bad samples met so far, each once, in the source's order.
  std::vector<DataError> errors() const;
  /// Stops the threads and frees the prefetched batches. The destructor does so too.
  void close();

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace feedline
