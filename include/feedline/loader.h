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

/// What becomes of an epoch's last, incomplete step.
enum class Last : uint8_t { kPartial, kDrop, kPad };
enum class OnError : uint8_t { kRaise, kReplace };

/// Keeps the samples that are read first, and never evicts one. Sizes are in bytes.
struct Cache {
  int64_t memory = 0;
  int64_t disk = 0;
  /// How many of the first steps a sample goes through before it is kept, or the name of the last.
  Value after = {};
  /// Vouches that loaders with this name have the same source and the same functions.
  std::string name = {};
};

/// The settings have the names and meanings that they have in Python.
struct Settings {
  int64_t batch_size = 0;
  bool shuffle = false;
  /// By default each loader gets another, which is the same on every rank and in every run.
  std::optional<int64_t> seed = std::nullopt;
  /// The global order of every epoch.
  std::optional<std::vector<int64_t>> sampler = std::nullopt;
  /// The global order by epoch. It is called when the epoch starts, on the thread that asks.
  std::function<std::vector<int64_t>(int64_t epoch)> sampler_function = nullptr;
  /// The global order from a built-in sampler, such as `Sampler("Buckets")`.
  std::optional<Sampler> sampler_object = std::nullopt;
  Last last = Last::kPartial;
  std::optional<int> rank = std::nullopt;
  std::optional<int> world_size = std::nullopt;
  std::optional<int> threads = std::nullopt;
  std::optional<int> prefetch = std::nullopt;
  OnError on_error = OnError::kRaise;
  /// "cpu", "cuda" or "cuda:1". A batch on a GPU is ready for the default stream; see GpuMemory.
  std::string device = "cpu";
  /// In bytes.
  int64_t gpu_memory = 2'000'000'000;
  std::optional<Cache> cache = std::nullopt;
  /// The most reads that are in flight ahead of the workers. By default as many as it takes.
  std::optional<int> read_ahead = std::nullopt;
  /// Equal loaders on this machine that have this name prepare each batch once for all.
  std::string share = {};
  /// In bytes, for all of them together.
  int64_t share_memory = 4'000'000'000;
  /// With `OnError::kReplace`, the share of an epoch's samples that may be bad.
  double max_error_rate = 0.1;
  /// The seconds to wait for a batch before throwing Error. By default there is no limit.
  std::optional<double> timeout = std::nullopt;
};

class Engine;
class IteratorHandle;

/// Prepares batches on its own threads. `for (Batch& batch : loader)` runs one epoch.
class FEEDLINE_API Loader {
 public:
  /// One pass over an epoch.
  class FEEDLINE_API Iterator {
   public:
    /// The next batch, or nothing at the epoch's end. After a DataError, it goes on.
    std::optional<Batch> next();

    Batch& operator*();
    Iterator& operator++();
    bool operator==(std::default_sentinel_t /*end*/) const { return !current_; }

   private:
    friend class Loader;
    explicit Iterator(std::shared_ptr<Engine> engine);

    std::shared_ptr<Engine> engine_;
    std::shared_ptr<IteratorHandle> pass_;
    std::optional<Batch> current_;
  };

  Loader(SourcePtr source, std::vector<Op> ops, Settings settings);
  static Loader from_spec(const Value& spec);
  Loader(Loader&&) = default;
  Loader& operator=(Loader&&) = default;

  /// An iterator that has taken nothing yet, for use with `next`.
  Iterator iterate();
  Iterator begin();
  static std::default_sentinel_t end() { return {}; }

  /// The number of batches in the whole current epoch.
  int64_t size() const;
  int64_t epoch() const;
  /// The seed that was given, or else the one that the loader has chosen.
  int64_t seed() const;
  void set_epoch(int64_t epoch);
  Value state_dict() const;
  void load_state_dict(const Value& state);
  /// A copy of the next batch, or nothing if the epoch has none left.
  std::optional<Batch> peek();

  Value spec() const;
  std::string explain() const;
  Value stats() const;
  /// What has kept the cache or sharing from working so far.
  std::vector<std::string> warnings() const;
  /// The bad samples met so far, each once, in the source's order.
  std::vector<DataError> errors() const;
  /// Stops the threads and frees the prefetched batches. The destructor does so too.
  void close();

 private:
  std::shared_ptr<Engine> engine_;
};

}  // namespace feedline
