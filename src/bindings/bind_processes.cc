// Both ends of the work in worker processes. python/feedline/workers/processes is the other half.

#include <sys/prctl.h>

#include <csignal>

#include "bindings/bind.h"
#include "bindings/gil.h"
#include "executors/remote/process_executor.h"
#include "executors/remote/process_worker.h"
#include "runtime/fork_gate.h"

namespace feedline::python {
namespace {

void serve_in_worker(const ProcessExecutorHandle& self, const ProcessStatuses& statuses, int number,
                     int socket, nb::handle describe_cause, nb::handle on_request_done) {
  const ProcessWorker worker{
      self.executor->pipeline(),
      self.executor->cache(),
      statuses[number],
      [&](const std::string& reason) {
        const HoldGil held;
        const auto cause = nb::cast<nb::bytes>(describe_cause(to_python(std::string_view(reason))));
        return std::string(cause.c_str(), cause.size());
      },
      [&] {
        const HoldGil held;
        on_request_done();
      },
      self.executor->index_file()};
  without_gil([&] { worker.serve(Descriptor(socket)); });
}

// This is one call, so that no KeyboardInterrupt can leave the gate closed.
nb::object with_threads_paused(nb::handle function, double most_seconds) {
  const std::chrono::duration<double> timeout(most_seconds);
  const ForkGate gate =
      without_gil([&] { return ForkGate(std::chrono::duration_cast<Clock::duration>(timeout)); });
  return function();
}

}  // namespace

void bind_processes(nb::module_& module) {
  nb::class_<ProcessStatuses>(module, "ProcessStatuses")
      .def(nb::init<int>())
      .def("record_end", [](const ProcessStatuses& self, int number, int wait_status) {
        self[number].wait_status = wait_status;
      });

  using Self = const ProcessExecutorHandle&;
  nb::class_<ProcessExecutorHandle>(module, "ProcessExecutor")
      .def("take_work",
           [](Self self, const nb::list& sources) {
             std::vector<const Source*> datasets;
             for (const nb::handle source : sources) {
               datasets.push_back(nb::cast<const SourceHandle&>(source).source.get());
             }
             without_gil([&] { self.executor->take_work(datasets); });
           })
      .def("take_no_work", [](Self self) { self.executor->take_no_work(); })
      .def("connect",
           [](Self self, int launcher, const ProcessStatuses& statuses) {
             without_gil([&] { self.executor->connect(Descriptor(launcher), statuses); });
           })
      .def("disconnect", [](Self self) { without_gil([&] { self.executor->disconnect(); }); })
      .def("is_lost", [](Self self) { return self.executor->is_lost(); })
      .def("cause_of",
           [](Self self, nb::handle reason) {
             const std::string cause = self.executor->cause_of(to_string(reason));
             return nb::bytes(cause.data(), cause.size());
           })
      .def("serve", serve_in_worker);

  module.def("with_threads_paused", with_threads_paused);
  module.def("end_with_parent", [] { prctl(PR_SET_PDEATHSIG, SIGKILL); });
}

}  // namespace feedline::python
