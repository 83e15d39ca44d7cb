#include "chains.h"

#include "backends/reference/reference.h"
#include "executors/pim/host/lowering/lower.h"
#include "plan/plan.h"

namespace feedline::test {

std::vector<std::string_view> programs_of(const Chain& chain) {
  std::vector<std::string_view> programs;
  if (const auto task = pim::lower(chain, Array(chain.type().dtype, chain.shape()), nullptr)) {
    for (const pim::Pass& pass : task->passes) programs.push_back(pass.program);
  }
  return programs;
}

Array run_on_dpu(const Chain& chain, Engine engine) {
  Array out(chain.type().dtype, chain.shape());
  // Fresh memory often holds the answer from the run before.
  std::fill_n(out.data<uint8_t>(), out.byte_size(), 0x5A);
  const auto task = pim::lower(chain, out, nullptr);
  if (!task) throw Error("the DPUs refuse: " + describe_plan(chain));
  run_task(*task, engine);
  return out;
}

void expect_reference_bytes_on_dpu(const Chain& chain) {
  reference::ReferenceBackend plain;
  const Array expected = run(plain, chain);
  EXPECT_TRUE(same_bytes(run_on_dpu(chain, Engine::kSimulated), expected))
      << "simulated: " << describe_plan(chain);
  EXPECT_TRUE(same_bytes(run_on_dpu(chain, Engine::kNative), expected))
      << "native: " << describe_plan(chain);
}

}  // namespace feedline::test
