// A ProcessExecutor whose launcher and workers are threads, so that the sanitizers see both ends.

#include <sys/socket.h>

#include <cstring>
#include <thread>

#include "executors/remote/process_worker.h"
#include "feedline/feedline.h"
#include "loader/engine.h"
#include "support.h"

namespace feedline::test {
namespace {

/// Returns the next worker's number and socket, which is closed once the executor disconnects.
std::pair<int32_t, Descriptor> receive_worker_socket(const Descriptor& launcher) {
  int32_t number = 0;
  iovec body{&number, sizeof number};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = &body,
                .msg_iovlen = 1,
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  int socket = -1;
  if (recvmsg(launcher.get(), &header, 0) > 0) {
    std::memcpy(&socket, CMSG_DATA(CMSG_FIRSTHDR(&header)), sizeof socket);
  }
  return {number, Descriptor(socket)};
}

std::string bytes_of_next_epoch(Engine& engine) {
  std::string bytes;
  for (const IteratorHandle pass = engine.begin_iteration(); !pass->is_exhausted;) {
    for (const auto& [name, field] : engine.poll_next(pass).batch.value_or(Batch())) {
      bytes.append(field.array.data<char>(), field.array.byte_size());
    }
  }
  return bytes;
}

TEST(ProcessExecutor, ReadsAndStepsElsewhereChangeNothingThoughWorkersDie) {
  Dice dice(0);
  const Array strip = random_image(dice, {200 * 12, 12}, 3);
  const SourcePtr source =
      arrays({{"image", Array(DType::kUint8, {200, 12, 12, 3}, strip.memory())}});
  const Op flip("RandomHorizontalFlip");
  const Op crop("RandomResizedCrop", {{"size", 10}});
  const Settings settings{.batch_size = 7, .shuffle = true, .seed = 3, .threads = 2};
  Engine plain(source, {flip, crop, Op("ToTensor")}, settings);
  Engine engine(source, {flip, Op::on(Dict{{"type", "Processes"}}, {crop}), Op("ToTensor")},
                settings);
  EXPECT_TRUE(bytes_of_next_epoch(engine) == bytes_of_next_epoch(plain));
  EXPECT_EQ(engine.statistics()["fallbacks"].as_int(), 200);

  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  const std::shared_ptr<ProcessExecutor> executor = engine.process_executor();
  const ProcessStatuses statuses(3);
  engine.drop_prefetched();
  executor->connect(Descriptor(ends[0]), statuses);
  executor->take_work({source.get()});
  const std::jthread launcher([&, socket = Descriptor(ends[1])] {
    std::vector<std::jthread> workers;
    for (int launched = 0;; ++launched) {
      auto [number, end] = receive_worker_socket(socket);
      if (!end) return;
      if (launched < 2) continue;  // This worker dies at once.
      workers.emplace_back([&, &status = statuses[number], own = std::move(end)] {
        const auto no_cause = [](const std::string& /*reason*/) { return std::string(); };
        ProcessWorker{executor->pipeline(), executor->cache(), status, no_cause, [] {}}.serve(own);
      });
    }
  });
  for (int epoch = 0; epoch < 3; ++epoch) {
    EXPECT_TRUE(bytes_of_next_epoch(engine) == bytes_of_next_epoch(plain));
  }
  const Value stats = engine.statistics();
  EXPECT_EQ(stats["offloaded"].as_int(), 600);
  EXPECT_EQ(stats["process_deaths"].as_int(), 2);
  engine.close();
}

}  // namespace
}  // namespace feedline::test
