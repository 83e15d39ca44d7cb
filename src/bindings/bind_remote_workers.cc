// Both ends of the work that Ray carries. python/feedline/workers/ray is the other half.

#include <nanobind/ndarray.h>

#include "bindings/bind.h"
#include "bindings/gil.h"
#include "core/packing.h"
#include "executors/remote/remote_executor.h"
#include "executors/remote/remote_worker.h"
#include "loader/spec.h"
#include "order/state.h"
#include "prepare/contractor.h"

namespace feedline::python {
namespace {

using Message = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Valid while `message` is.
Array view_of(const Message& message) {
  return {DType::kUint8,
          {static_cast<int64_t>(message.size())},
          {std::shared_ptr<void>(), const_cast<uint8_t*>(message.data())}};
}

nb::object await_requests(const RemoteExecutorHandle& self, double seconds) {
  const auto patience =
      std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
  const auto requests = without_gil([&] { return self.relay->await_requests(patience); });
  if (!requests) return nb::none();
  nb::list result;
  for (const auto& [number, seat, message] : *requests) {
    result.append(nb::make_tuple(number, seat, nb::bytes(message.data(), message.byte_size())));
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

void bind_trainers_end(nb::module_& module) {
  using Self = const RemoteExecutorHandle&;
  nb::class_<RemoteExecutorHandle>(module, "Relay")
      .def("seat_up",
           [](Self self, int seat, nb::handle node, uint64_t key, int64_t least_request) {
             const Seat::Description description{to_string(node), key, least_request};
             without_gil([&] { self.relay->seat_up(seat, description); });
           })
      .def("seat_down",
           [](Self self, int seat) { without_gil([&] { self.relay->seat_down(seat); }); })
      .def("begin", [](Self self) { without_gil([&] { self.relay->begin(); }); })
      .def("fail",
           [](Self self, nb::handle message) {
             const std::string text = to_string(message);
             without_gil([&] { self.relay->fail(text); });
           })
      .def("await_requests", await_requests)
      .def("interrupt", [](Self self) { without_gil([&] { self.relay->interrupt(); }); })
      .def("deliver",
           [](Self self, int64_t number, const Message& reply) {
             without_gil([&] { self.relay->deliver(number, view_of(reply)); });
           })
      .def("load", [](Self self) {
        return to_python(Value(without_gil([&] { return self.relay->load(); })));
      });
}

void bind_workers_end(nb::module_& module) {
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
  module.def("make_records", [](const SourceHandle& source, const nb::list& natives, int64_t first,
                                int64_t count, int threads) {
    const std::vector<Op> ops = to_ops(natives);
    return to_numpy(
        without_gil([&] { return make_records(*source.source, ops, first, count, threads); }));
  });
}

}  // namespace

void bind_remote_workers(nb::module_& module) {
  bind_trainers_end(module);
  bind_workers_end(module);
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
