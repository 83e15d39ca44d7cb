#include "gpu_programs.h"

namespace feedline::test {
namespace {

using namespace cuda;

std::shared_ptr<Allocation> send(const std::shared_ptr<const Streams>& streams, size_t bytes,
                                 const GpuProgram::Writer& write) {
  Driver& driver = *streams->driver;
  Stream stream = streams->compute.get();
  auto block = std::make_shared<Allocation>(streams, bytes, stream);
  if (!write || bytes == 0) return block;
  const std::shared_ptr<void> pinned = driver.allocate_pinned(bytes);
  write(static_cast<uint8_t*>(pinned.get()));
  driver.copy(block->data(), pinned.get(), bytes, stream);
  driver.synchronize(driver.record_event(stream));
  return block;
}

}  // namespace

Array run_alone(const Item& job) {
  if (!job.program) throw Error("the job has no program");
  const auto streams = std::make_shared<const Streams>(0);
  const size_t skew = dtype_size(job.values.dtype());
  const auto output = send(streams, skew + job.values.byte_size(), nullptr);
  std::vector<std::shared_ptr<Allocation>> blocks;
  std::vector<uint8_t*> starts;
  for (const GpuProgram::BufferSpec& buffer : job.program->buffers()) {
    starts.push_back(buffer.role == GpuProgram::Role::kOutput
                         ? output->data() + skew
                         : blocks.emplace_back(send(streams, buffer.bytes, buffer.write))->data());
  }
  const auto zero = send(streams, 4, [](uint8_t* out) { std::fill_n(out, 4, 0); });
  for (const GpuProgram::Pass& pass : job.program->passes()) {
    const auto one =
        send(streams, pass.kernel->job_bytes, [&](uint8_t* out) { pass.write_job({starts}, out); });
    streams->driver->launch(pass.kernel->name, static_cast<int>(pass.blocks), pass.kernel->threads,
                            {one->data(), reinterpret_cast<int32_t*>(zero->data()), 1},
                            streams->compute.get());
  }
  output->publish(streams->driver->record_event(streams->compute.get()));
  return output->to_cpu(output->view(job.values.dtype(), job.values.shape(), skew));
}

Together run_together(std::span<const Item> jobs, int64_t cap) {
  Counts counts;
  Launcher launcher(std::make_shared<const Streams>(0), Workspace::within(cap), counts);
  Together together;
  for (const auto& [values, program] : jobs) {
    if (!program) throw Error("the job has no program");
    const Array& result = together.results.emplace_back(values.dtype(), values.shape());
    launcher.read_back(*program, result.byte_size(), [result](const uint8_t* output) {
      std::copy_n(output, result.byte_size(), result.data<uint8_t>());
    });
  }
  while (launcher.receive_oldest()) {
  }
  together.launches = counts.launches;
  together.bytes_to_gpu = counts.bytes_to_gpu;
  return together;
}

}  // namespace feedline::test
