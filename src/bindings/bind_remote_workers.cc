// Both ends of the work that Ray carries. python/feedline/workers/ray is the other half.

#include <nanobind/ndarray.h>

#include "bindings/bind.h"
#include "bindings/gil.h"
#include "core/packing.h"
#include "executors/remote/remote_executor.h"
#include "executors/remote/remote_worker.h"
#include "loader/spec.h"
#include "order/state.h"
#include "prepare/remote_records.h"

namespace feedline::python {
namespace {

using Message = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// The result points into `message`, and must not outlive it.
Array view_of(const Message& message) {
  return {DType::kUint8,
          {static_cast<int64_t>(message.size())},
          {std::shared_ptr<void>(), const_cast<uint8_t*>(message.data())}};
}

nb::object await_requests(const RemoteExecutorHandle& self, double seconds) {
  const auto timeout =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  const auto requests = without_gil([&] { return self.executor->await_requests(timeout); });
  if (!requests) return nb::none();
  nb::list result;
  for (const auto& [number, worker, message] : *requests) {
    result.append(nb::make_tuple(number, worker, nb::bytes(message.data(), message.byte_size())));
  }
  return result;
}

class WorkerHandle {
 public:
  WorkerHandle(const SourceHandle& source, const nb::list& natives, nb::handle settings) {
    const std::vector<Op> ops = to_ops(natives);
    const Settings read = read_settings(to_value(settings));
    without_gil([&] { worker_ = std::make_unique<RemoteWorker>(source.source, ops, read); });
  }
  WorkerHandle(const WorkerHandle&) = delete;
  WorkerHandle& operator=(const WorkerHandle&) = delete;
  ~WorkerHandle() {
    without_gil([&] { worker_.reset(); });
  }

  RemoteWorker* operator->() const { return worker_.get(); }

 private:
  std::unique_ptr<RemoteWorker> worker_;
};

void bind_executor(nb::module_& module) {
  using Self = const RemoteExecutorHandle&;
  nb::class_<RemoteExecutorHandle>(module, "RemoteExecutor")
      .def("add_worker",
           [](Self self, int worker, nb::handle node, uint64_t key, int64_t least_request) {
             const WorkerState::Description description{to_string(node), key, least_request};
             without_gil([&] { self.executor->add_worker(worker, description); });
           })
      .def(
          "remove_worker",
          [](Self self, int worker) { without_gil([&] { self.executor->remove_worker(worker); }); })
      .def("begin", [](Self self) { without_gil([&] { self.executor->begin(); }); })
      .def("fail",
           [](Self self, nb::handle message) {
             const std::string text = to_string(message);
             without_gil([&] { self.executor->fail(text); });
           })
      .def("await_requests", await_requests)
      .def("interrupt", [](Self self) { without_gil([&] { self.executor->interrupt(); }); })
      .def("deliver",
           [](Self self, int64_t number, const Message& reply) {
             without_gil([&] { self.executor->deliver(number, view_of(reply)); });
           })
      .def("load", [](Self self) {
        return to_python(Value(without_gil([&] { return self.executor->load(); })));
      });
}

void bind_worker(nb::module_& module) {
  using Self = const WorkerHandle&;
  nb::class_<WorkerHandle>(module, "RemoteWorker")
      .def(nb::init<const SourceHandle&, const nb::list&, nb::handle>())
      .def("least_request", [](Self self) { return self->least_request(); })
      .def("problems", [](Self self) { return to_python(to_list(self->problems())); })
      .def("answer",
           [](Self self, const Message& request) {
             return to_numpy(without_gil([&] { return self->answer(view_of(request)); }));
           })
      .def("close", [](Self self) { without_gil([&] { self->close(); }); });
  module.def("record_source", [](const SourceHandle& source, const nb::list& ops) {
    return SourceHandle{record_source(source.source, to_ops(ops))};
  });
}

}  // namespace

nb::object describe_split(const std::optional<RemoteSplit>& split) {
  if (!split) return nb::none();
  Dict place = split->place->spec().as_dict();
  place.emplace_back("uses_gpu", split->workers_use_gpu);
  return to_python(Value(place));
}

void bind_remote_workers(nb::module_& module) {
  bind_executor(module);
  bind_worker(module);
  module.attr("STREAM_VERSION") = kStreamVersion;
  module.attr("PACKING_VERSION") = kPackingVersion;
  module.def("sample_names", [](const SourceHandle& handle) {
    nb::list names;
    for (int64_t index = 0; index < handle.source->size(); ++index) {
      names.append(to_python(std::string_view(handle.source->name(index))));
    }
    return names;
  });
}

}  // namespace feedline::python
