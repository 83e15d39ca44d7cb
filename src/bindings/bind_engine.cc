#include "bindings/bind.h"
#include "bindings/callbacks.h"
#include "bindings/gil.h"
#include "engine/engine.h"
#include "engine/spec.h"

namespace feedline::python {
namespace {

// A Python step that is stuck must not keep the program from ending.
constexpr std::chrono::seconds kPatienceOnClose(1);

class EngineHandle {
 public:
  /// `sampler` is None, a Sampler, an array of indices, or a callback's token.
  EngineHandle(const SourceHandle& source, const nb::list& ops, nb::handle settings,
               nb::handle sampler) {
    std::vector<Op> steps;
    for (const nb::handle op : ops) steps.push_back(nb::cast<Op>(op));
    Settings read = read_settings(to_value(settings));
    if (nb::isinstance<nb::int_>(sampler)) {
      read.sampler_function = make_sampler(nb::cast<Token>(sampler));
    } else if (nb::isinstance<Sampler>(sampler)) {
      read.sampler_object = nb::cast<Sampler>(sampler);
    } else if (!sampler.is_none()) {
      read.sampler = to_indices(sampler);
    }
    engine_ = interruptibly(
        [&] { return std::make_unique<Engine>(source.source, std::move(steps), std::move(read)); });
  }
  EngineHandle(const EngineHandle&) = delete;
  EngineHandle& operator=(const EngineHandle&) = delete;
  ~EngineHandle() { close(); }

  template <typename Method, typename... Arguments>
  auto call(Method method, Arguments&&... arguments) {
    return interruptibly([&] { return (*engine_.*method)(std::forward<Arguments>(arguments)...); });
  }

  /// A batch or None. Signal handlers run between polls, and may use the loader.
  template <typename... Arguments>
  nb::object await(bool dlpack, Arguments&&... arguments) {
    while (true) {
      const Engine::Poll poll = call(arguments...);
      if (poll.ready) return poll.batch ? nb::object(to_python(*poll.batch, dlpack)) : nb::none();
      check_signals();
    }
  }

  void close() { call(&Engine::close, kPatienceOnClose); }

 private:
  std::unique_ptr<Engine> engine_;
};

nb::tuple split_spec(nb::handle spec) {
  const Value value = to_value(spec);
  const LoaderSpec parts = interruptibly([&] { return read_spec(value); });
  nb::list ops;
  for (const Op& op : parts.ops) ops.append(to_python(op.spec()));
  read_settings(parts.settings);
  return nb::make_tuple(SourceHandle{parts.source}, ops, to_python(parts.settings));
}

/// `arrays` has the arguments that are float64 arrays.
Sampler make_sampler_object(nb::handle spec, const nb::dict& arrays) {
  const Value value = to_value(spec);
  Named<Array> copies;
  for (const auto [name, array] : arrays) {
    copies.set(to_string(name), to_array(array, DType::kFloat64));
  }
  return interruptibly([&] { return sampler_from_spec(value, std::move(copies)); });
}

nb::list list_errors(EngineHandle& self) {
  nb::list errors;
  for (const DataError& error : self.call(&Engine::bad_samples)) errors.append(to_python(error));
  return errors;
}

}  // namespace

void bind_engine(nb::module_& module) {
  using Self = EngineHandle&;
  const nb::class_<Pass> pass(module, "Pass");
  const nb::class_<Sampler> sampler(module, "Sampler");
  nb::class_<EngineHandle>(module, "Engine")
      .def(nb::init<const SourceHandle&, const nb::list&, nb::handle, nb::handle>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("set_process_group",
           [](Self self, int rank, int size) {
             self.call(&Engine::set_process_group, World{rank, size});
           })
      .def("field_names", [](Self self) { return to_python(self.call(&Engine::field_names)); })
      .def("begin_pass", [](Self self) { return self.call(&Engine::begin_pass); })
      .def("next", [](Self self, Pass& pass,
                      bool dlpack) { return self.await(dlpack, &Engine::poll_next, pass); })
      .def("peek", [](Self self, bool dlpack) { return self.await(dlpack, &Engine::poll_peek); })
      .def("steps_per_epoch", [](Self self) { return self.call(&Engine::steps_per_epoch); })
      .def("epoch", [](Self self) { return self.call(&Engine::epoch); })
      .def("set_epoch", [](Self self, int64_t epoch) { self.call(&Engine::set_epoch, epoch); })
      .def("state", [](Self self) { return to_python(self.call(&Engine::state)); })
      .def("restore",
           [](Self self, const nb::dict& state) { self.call(&Engine::restore, to_value(state)); })
      .def("spec", [](Self self) { return to_python(self.call(&Engine::spec)); })
      .def("explain",
           [](Self self) { return to_python(std::string_view(self.call(&Engine::explain))); })
      .def("warnings", [](Self self) { return to_python(to_list(self.call(&Engine::warnings))); })
      .def("index_problem",
           [](Self self) { return to_python(std::string_view(self.call(&Engine::index_problem))); })
      .def("statistics", [](Self self) { return to_python(self.call(&Engine::statistics)); })
      .def("errors", list_errors)
      .def("close", &EngineHandle::close);
  module.def("make_sampler", make_sampler_object);
  module.def("split_spec", split_spec);
}

}  // namespace feedline::python
