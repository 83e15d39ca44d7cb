// A complete executor in one file: it computes a segment's pending work on a thread of its own.

#include <condition_variable>
#include <numeric>
#include <thread>

#include "backends/reference/reference.h"
#include "feedline/feedline.h"
#include "runtime/executor.h"
#include "support.h"

namespace feedline::test {
namespace {

/// Holds tasks back until it has `kGroup` or is flushed, as a device that runs them in bulk does.
class ToyExecutor final : public Executor {
 public:
  static constexpr size_t kGroup = 16;

  explicit ToyExecutor(int64_t decline_every) : decline_every_(decline_every) {}

  void start(const StreamInfo& /*stream*/) override {
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  }

  void stop() override {
    update([&] { is_stopping_ = true; });
    if (thread_.joinable()) thread_.join();
  }

  std::shared_ptr<OffloadTask> offload(LazySample& sample, Backend& /*cpu*/,
                                       IndexStore& /*indexes*/) override {
    if (++offered_ % decline_every_ == 0) return nullptr;
    return std::make_shared<Task>(*this, sample);
  }

  void flush(int64_t /*sequence*/) override {
    update([&] { is_flushed_ = !queue_.empty(); });
  }

  Dict statistics() const override { return {{"toy_computed", computed_.load()}}; }

 private:
  struct Task final : OffloadTask, std::enable_shared_from_this<Task> {
    Task(ToyExecutor& executor, LazySample pending) : owner(executor), sample(std::move(pending)) {}

    bool is_empty() const override { return false; }
    void submit(const Submission& submission) override {
      on_done = submission.on_done;
      owner.update([&] { owner.queue_.push_back(shared_from_this()); });
    }
    bool collect(LazySample& result) override {
      result = std::move(sample);
      return true;
    }

    ToyExecutor& owner;
    LazySample sample;
    std::function<void()> on_done;
  };

  void update(const std::function<void()>& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  void run() {
    reference::ReferenceBackend backend;
    for (bool is_last = false; !is_last;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return is_stopping_ || is_flushed_ || queue_.size() >= kGroup; });
      const std::vector<std::shared_ptr<Task>> tasks = std::exchange(queue_, {});
      is_flushed_ = false;
      is_last = is_stopping_;
      lock.unlock();
      for (const auto& task : tasks) {
        for (auto& [name, field] : task->sample) field.compute_so_far(backend);
        ++computed_;
        task->on_done();
      }
    }
  }

  const int64_t decline_every_;
  std::atomic<int64_t> offered_ = 0;
  std::atomic<int64_t> computed_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Task>> queue_;
  bool is_flushed_ = false;
  bool is_stopping_ = false;
  std::thread thread_;
};

class ToyPlace final : public Place {
 public:
  explicit ToyPlace(const Args& args) : spec_(args.values()) {}

  Value spec() const override { return spec_; }
  std::string_view name() const override { return "Toy"; }

 private:
  Value spec_;
};

const ExecutorRegistration kToyRegistration({
    .name = "Toy",
    .read_place = [](const Args& args) -> PlacePtr { return std::make_shared<ToyPlace>(args); },
    .open = [](const ExecutorOptions& options) -> std::shared_ptr<Executor> {
      return std::make_shared<ToyExecutor>(options.place->spec()["decline_every"].as_int());
    },
});

// Checks one epoch of 50 samples against the CPU's, and returns the statistics.
Value run_on_toy(int64_t decline_every, int threads) {
  Dice dice(0);
  const Array strip = random_image(dice, {50 * 12, 12}, 3);
  const SourcePtr source =
      arrays({{"image", Array(DType::kUint8, {50, 12, 12, 3}, strip.memory())}});
  const Op crop("RandomResizedCrop", {{"size", 8}});
  const Dict place{{"type", "Toy"}, {"decline_every", decline_every}};
  // With this sampler the loader starts no work on the next epoch, so the counts are exact.
  const Settings settings{.batch_size = 3,
                          .seed = 1,
                          .sampler_function =
                              [](int64_t /*epoch*/) {
                                std::vector<int64_t> order(50);
                                std::iota(order.rbegin(), order.rend(), 0);
                                return order;
                              },
                          .threads = threads,
                          .timeout = 60};
  Loader on_toy(source, {Op::on(place, {crop}), Op("ToTensor")}, settings);
  Loader on_cpu(source, {crop, Op("ToTensor")}, settings);
  auto expected = on_cpu.begin();
  for (const Batch& batch : on_toy) {
    EXPECT_TRUE(same_bytes(batch["image"].array, (*expected)["image"].array));
    ++expected;
  }
  EXPECT_NE(on_toy.explain().find("steps 1 to 1: on Toy, and then back"), std::string::npos);
  on_toy.close();
  return on_toy.stats();
}

// Fewer samples are prefetched than make a group, so this ends only if idle workers flush.
TEST(ToyExecutor, GivesTheCpusBatches) {
  for (const int threads : {1, 2, 3}) {
    const Value stats = run_on_toy(1000, threads);
    EXPECT_EQ(stats["toy_computed"].as_int(), 50);
    EXPECT_EQ(stats["offloaded"].as_int(), 50);
    EXPECT_EQ(stats["fallbacks"].as_int(), 0);
  }
}

TEST(ToyExecutor, TheCpuComputesWhatItDeclines) {
  const Value stats = run_on_toy(5, 2);
  EXPECT_EQ(stats["toy_computed"].as_int(), 40);
  EXPECT_EQ(stats["fallbacks"].as_int(), 10);
}

}  // namespace
}  // namespace feedline::test
