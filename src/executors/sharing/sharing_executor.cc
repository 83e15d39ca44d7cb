// Implements `share=`: equal loaders on one machine make each batch once for all of them.

#include <algorithm>
#include <system_error>

#include "core/fail.h"
#include "core/threads/thread_group.h"
#include "executors/sharing/sharing_client.h"
#include "ops/map.h"
#include "order/state.h"
#include "pipeline/source_identity.h"

namespace feedline {
namespace {

class SharingExecutor final : public Executor {
 public:
  // All Python code must be pure, and have a version that tells it from other jobs' code.
  explicit SharingExecutor(const ExecutorOptions& options)
      : pipeline_(options.pipeline), settings_(options.settings) {
    // Only a hash of a sampler's indices is kept, since there may be many.
    if (settings_.sampler)
      settings_.sampler = std::vector{static_cast<int64_t>(hash(*settings_.sampler, 0))};
    const Source& source = pipeline_.source();
    const std::vector<Op>& steps = pipeline_.steps().ops();
    for (const std::string& why :
         {why_impure(source), why_impure(steps),
          why_unversioned(source, UserDataset::Visibility::kStamps), why_unversioned(steps)}) {
      if (!why.empty()) fail<ConfigError>("Loader: share= cannot share its batches, since {}", why);
    }
  }

  // If the table cannot be opened, this process makes every batch itself.
  void start(const StreamInfo& stream) override {
    const uint64_t key = table_key(stream);
    stop();
    client_ = nullptr;
    try {
      const auto client = std::make_shared<SharingClient>(
          std::make_shared<SharedBatchTable>(key, settings_.share_memory), next(), stream.depth);
      thread_.emplace().start("feedline share", [client] { client->run(); });
      client_ = client;
    } catch (const Error& error) {
      cause_ = error.what();
    } catch (const std::system_error& error) {
      cause_ = std::string("no thread can be started: ") + error.what();
    }
  }

  void stop() override {
    if (!client_ || !thread_) return;
    client_->stop();
    thread_->finish(std::chrono::seconds(1));
    thread_.reset();
  }

  void submit(const std::shared_ptr<Job>& job) override {
    const auto batch = std::dynamic_pointer_cast<OrderedBatchJob>(job);
    if (client_ == nullptr || batch == nullptr) return next()->submit(job);
    client_->add(batch);
  }

  // Each of the other jobs needs a batch to work on.
  int64_t batches_ahead(int64_t batch_size, int64_t sample_bytes) const override {
    return std::max(members() - 1, 0) + next()->batches_ahead(batch_size, sample_bytes);
  }

  Dict statistics() const override { return {{"sharing_jobs", members()}}; }

  std::string problem() const override {
    const std::string cause = !client_ ? cause_
                              : client_->table().is_too_small()
                                  ? "a batch is larger than share_memory"
                                  : "";
    return cause.empty() ? "" : "Loader: it shares no batch, since " + cause;
  }

  std::string describe_stall() const override { return client_ ? "another job is making it" : ""; }

 private:
  int members() const { return client_ && thread_ ? client_->table().members() : 0; }

  // Returns a key that is equal for loaders whose batches are equal. A batch's name adds its order.
  uint64_t table_key(const StreamInfo& stream) const {
    const Source& source = pipeline_.source();
    uint64_t key =
        hash({kStreamVersion, kPackingVersion, settings_.batch_size, settings_.shuffle ? 1 : 0,
              stream.seed, static_cast<int64_t>(settings_.last),
              static_cast<int64_t>(settings_.on_error), stream.world.rank, stream.world.size},
             version_of(source));
    key = hash(settings_.share,
               mix_bits(key + identity_of(source)) + digest_of_mutable_samples(source));
    if (const auto& sampling = stream.sampling) {
      // The fingerprint leaves out the buckets' limits, because a state may resume with others.
      std::vector<int64_t> limits;
      for (const Bucket& bucket : sampling->batching.buckets) limits.push_back(bucket.batch_limit);
      key = hash(limits, key ^ sampling->fingerprint);
    }
    if (settings_.sampler) key = hash(*settings_.sampler, key);
    for (const Op& op : pipeline_.ops()) key = hash(op.implementation().describe(), key);
    return key;
  }

  const Pipeline pipeline_;
  Settings settings_;
  std::shared_ptr<SharingClient> client_;
  /// Why the table could not be opened.
  std::string cause_;
  std::optional<ThreadGroup> thread_;
};

const ExecutorRegistration kRegistration({
    .name = "sharing",
    .is_requested = [](const Settings& settings) { return !settings.share.empty(); },
    .open = [](const ExecutorOptions& options) -> std::shared_ptr<Executor> {
      return std::make_shared<SharingExecutor>(options);
    },
    .order = ChainOrder::kWholeBatches,
});

}  // namespace
}  // namespace feedline
