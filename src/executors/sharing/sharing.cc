#include "executors/sharing/sharing.h"

#include <algorithm>
#include <system_error>

#include "core/fail.h"
#include "core/hash.h"
#include "executors/sharing/packed_batch.h"
#include "ops/map.h"
#include "order/state.h"
#include "pipeline/source_identity.h"

namespace feedline {
namespace {

using namespace std::chrono_literals;
using Status = SharedBatchTable::Status;

// A claim is taken over when it is this many times older than a batch takes here.
constexpr int kPatienceInBatches = 3;
constexpr Clock::duration kLeastPatience = 100ms;
constexpr Clock::duration kFirstPatience = 1s;
// Neither a death nor an old claim wakes anyone.
constexpr Clock::duration kLookAgainAfter = 20ms;

SharedBatchTable::Name name_of(const BatchJob& job) {
  const Progress& start = job.share().before;
  const uint64_t order = hash(start.by_bucket, job.order().fingerprint());
  return {hash(std::vector{start.epoch, start.position, job.order().size()}, order) | 1U,
          static_cast<double>(start.epoch) * static_cast<double>(job.order().size()) +
              static_cast<double>(start.position)};
}

class BoardOutlet final : public Outlet {
 public:
  BoardOutlet(const std::shared_ptr<SharedBatchTable>& board, SharedBatchTable::Name name,
              std::shared_ptr<std::atomic<bool>> is_made)
      : board_(board),
        name_(name),
        posting_(std::make_shared<SharedBatchTable::Posting>(board, name)),
        is_made_(std::move(is_made)) {}

  std::shared_ptr<void> reserve(size_t bytes) override {
    return posting_->reserve(static_cast<int64_t>(std::min<size_t>(bytes, INT64_MAX / 2)));
  }
  void take(MadeBatch& made) override {
    *is_made_ = true;
    Array block = posting_->post(pack_batch(made, posting_->begun()));
    if (block.memory()) made = unpack_batch(std::move(block));
  }
  void give_up() override {
    *is_made_ = true;
    board_->abandon(name_);
  }

 private:
  std::shared_ptr<SharedBatchTable> board_;
  SharedBatchTable::Name name_;
  std::shared_ptr<SharedBatchTable::Posting> posting_;
  std::shared_ptr<std::atomic<bool>> is_made_;
};

}  // namespace

void check_shareable(const Pipeline& pipeline) {
  const Source& source = pipeline.source();
  for (const std::string& why : {why_impure(source), why_impure(pipeline.ops_left()),
                                 why_unversioned(source, UserDataset::Visibility::kStamps),
                                 why_unversioned(pipeline.ops_left())}) {
    if (!why.empty()) fail<ConfigError>("Loader: share= cannot share its batches, since {}", why);
  }
}

SharePlan plan_sharing(const Pipeline& pipeline, const Settings& settings, World world,
                       const std::optional<FittedSampler>& sampling) {
  const Source& source = pipeline.source();
  uint64_t key =
      hash({kStreamVersion, kPackingVersion, settings.batch_size, settings.shuffle ? 1 : 0,
            settings.seed.value_or(0), static_cast<int64_t>(settings.last),
            static_cast<int64_t>(settings.on_error), world.rank, world.size},
           version_of(source));
  key =
      hash(settings.share, mix_bits(key + identity_of(source)) + digest_of_mutable_samples(source));
  if (sampling) {
    // A budget is no part of the fingerprint, as a state may resume with another.
    std::vector<int64_t> limits;
    for (const Bucket& bucket : sampling->batching.buckets) limits.push_back(bucket.batch_limit);
    key = hash(limits, key ^ sampling->fingerprint);
  }
  if (settings.sampler) key = hash(*settings.sampler, key);
  for (const Op& op : pipeline.ops()) key = hash(op.implementation().describe(), key);
  return {key, settings.share_memory};
}

struct Sharing::SharingClient {
  struct Task {
    std::weak_ptr<BatchJob> job;
    std::shared_ptr<SlotQueue> slots;
    SharedBatchTable::Name name;
    Clock::time_point claimed = {};
    std::shared_ptr<std::atomic<bool>> is_made = std::make_shared<std::atomic<bool>>(false);
  };

  std::shared_ptr<SharedBatchTable> board;
  std::shared_ptr<Intake> intake;
  int at_once;

  std::mutex mutex = {};
  std::vector<Task> arrivals = {};
  std::atomic<bool> is_stopping = false;

  std::vector<Task> waiting = {};
  std::vector<Task> in_hand = {};
  Clock::duration patience = kFirstPatience;

  void serve() {
    for (uint32_t seen = board->changes(); !is_stopping; seen = board->changes()) {
      {
        const std::scoped_lock lock(mutex);
        std::ranges::move(std::exchange(arrivals, {}), std::back_inserter(waiting));
      }
      std::erase_if(in_hand, [&](const Task& task) { return is_finished(task); });
      if (!waiting.empty()) settle_all();
      board->wait(seen, waiting.empty() && in_hand.empty() ? 1h : kLookAgainAfter);
    }
  }

  void settle_all() {
    board->move_to(waiting.front().name.place);
    const double after_all = waiting.back().name.place + 1;
    std::erase_if(waiting, [&](const Task& task) { return settle(task); });
    board->move_to(waiting.empty() ? after_all : waiting.front().name.place);
  }

  bool is_finished(const Task& task) {
    if (*task.is_made) {
      // A long one is remembered for a while, since to take over too soon wastes a batch's work.
      patience = std::max(
          {kLeastPatience, kPatienceInBatches * (Clock::now() - task.claimed), patience * 3 / 4});
      return true;
    }
    if (task.slots->is_cancelled()) board->abandon(task.name);
    return task.slots->is_cancelled();
  }

  bool settle(const Task& task) {
    const std::shared_ptr<BatchJob> job = task.job.lock();
    if (!job || task.slots->is_cancelled()) return true;
    try {
      if (board->is_too_small()) {
        intake->open(job);
        return true;
      }
      const int64_t most = at_once + intake->samples_ahead(0) / job->share().full_size;
      // While the workers are busy, they would gain nothing by taking over.
      const SharedBatchTable::Answer answer = board->ask(
          task.name,
          {std::ssize(in_hand) < most, in_hand.empty() ? std::optional(patience) : std::nullopt});
      if (answer.status == Status::kReady) job->supply(unpack_batch(answer.block));
      if (answer.status == Status::kYours) make(job, task);
      return answer.status != Status::kPending;
    } catch (...) {
      job->fail(std::current_exception());
      return true;
    }
  }

  void make(const std::shared_ptr<BatchJob>& job, Task task) {
    task.claimed = Clock::now();
    job->pass_on_to(std::make_shared<BoardOutlet>(board, task.name, task.is_made));
    in_hand.push_back(std::move(task));
    intake->open(job);
  }
};

Sharing::Sharing(const SharePlan& plan, int at_once, std::shared_ptr<Intake> intake)
    : board_(std::make_shared<SharedBatchTable>(plan.key, plan.memory)),
      liaison_(new SharingClient{board_, std::move(intake), at_once}) {
  try {
    thread_.start("feedline share", [liaison = liaison_] { liaison->serve(); });
  } catch (const std::system_error& error) {
    throw Error(std::string("no thread can be started: ") + error.what());
  }
}

void Sharing::add(const std::shared_ptr<BatchJob>& job) {
  {
    const std::scoped_lock lock(liaison_->mutex);
    liaison_->arrivals.push_back({job, job->slots(), name_of(*job)});
  }
  board_->wake();
}

std::string Sharing::problem() const {
  return board_->is_too_small() ? "a batch is larger than share_memory" : "";
}

void Sharing::stop() {
  liaison_->is_stopping = true;
  board_->leave();
  thread_.finish(std::chrono::seconds(1));
}

}  // namespace feedline
