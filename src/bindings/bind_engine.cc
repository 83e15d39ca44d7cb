#include "bindings/bind.h"
#include "bindings/callbacks.h"
#include "bindings/gil.h"
#include "loader/engine.h"
#include "loader/spec.h"

namespace feedline::python {
namespace {

// A Python step that is stuck must not keep the program from ending.
constexpr std::chrono::seconds kCloseTimeout(1);

/// Python drops a loop's iterator while an exception that leaves the loop is still set.
struct PythonIteratorHandle {
  explicit PythonIteratorHandle(IteratorHandle begun) : iterator(std::move(begun)) {}
  PythonIteratorHandle(PythonIteratorHandle&&) = default;
  ~PythonIteratorHandle() {
    if (iterator.state() && PyErr_Occurred() != nullptr &&
        PyErr_ExceptionMatches(PyExc_GeneratorExit) == 0 &&
        PyErr_ExceptionMatches(PyExc_StopIteration) == 0) {
      iterator->is_interrupted = true;
    }
  }

  IteratorHandle iterator;
};

class EngineHandle {
 public:
  /// `sampler` is None, a Sampler, an array of indices, or a callback's token.
  EngineHandle(const SourceHandle& source, const nb::list& ops, nb::handle settings,
               nb::handle sampler) {
    std::vector<Op> steps = to_ops(ops);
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

  /// Returns a batch, None at the epoch's end, or False if `seconds` pass first. Signal handlers
  /// run between polls, and may use the loader.
  template <typename... Arguments>
  nb::object await(bool dlpack, double seconds, Arguments&&... arguments) {
    const Clock::time_point start = Clock::now();
    while (true) {
      const Engine::Poll poll = call(arguments...);
      if (poll.ready) return poll.batch ? nb::object(to_python(*poll.batch, dlpack)) : nb::none();
      check_signals();
      if (Clock::now() - start >= std::chrono::duration<double>(seconds)) return nb::bool_(false);
    }
  }

  Engine& engine() const { return *engine_; }
  BusyTime& busy_time() const { return engine_->busy_time(); }
  void close() { call(&Engine::close, kCloseTimeout); }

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

nb::object list_first_batches(EngineHandle& self, int64_t steps) {
  List batches;
  for (const std::vector<int64_t>& batch : self.call(&Engine::first_batches, steps)) {
    batches.emplace_back(List(batch.begin(), batch.end()));
  }
  return to_python(Value(batches));
}

/// Returns a tuple for each span: activity, thread, and begin and end as `time.monotonic` gives.
nb::list take_spans(EngineHandle& self) {
  constexpr std::array kActivities{"read", "operators", "pixels", "fetch", "batch"};
  const auto seconds = [](Clock::time_point time) {
    return std::chrono::duration<double>(time.time_since_epoch()).count();
  };
  nb::list spans;
  for (const BusyTime::Span& span : self.busy_time().take_spans()) {
    spans.append(nb::make_tuple(kActivities.at(static_cast<size_t>(span.activity)), span.thread,
                                seconds(span.begin), seconds(span.end)));
  }
  return spans;
}

}  // namespace

void bind_engine(nb::module_& module) {
  using Self = EngineHandle&;
  // The flags are properties, since Python runs no signal handler after it sets an attribute.
  const auto flag = [](std::atomic<bool> IteratorState::* member) {
    return std::pair(
        [member](const PythonIteratorHandle& self) { return ((*self.iterator).*member).load(); },
        [member](PythonIteratorHandle& self, bool value) { (*self.iterator).*member = value; });
  };
  const auto in_transit = flag(&IteratorState::is_in_transit);
  const auto continued = flag(&IteratorState::is_continued);
  nb::class_<PythonIteratorHandle>(module, "IteratorHandle")
      .def_prop_rw("is_in_transit", in_transit.first, in_transit.second)
      .def_prop_rw("is_continued", continued.first, continued.second)
      .def_prop_ro("is_finished",
                   [](const PythonIteratorHandle& self) { return self.iterator->is_finished; });
  const nb::class_<Sampler> sampler(module, "Sampler");
  nb::class_<EngineHandle>(module, "Engine")
      .def(nb::init<const SourceHandle&, const nb::list&, nb::handle, nb::handle>(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg().none())
      .def("set_process_group",
           [](Self self, int rank, int size) {
             self.call(&Engine::set_process_group, World{rank, size});
           })
      .def("field_names", [](Self self) { return to_python(self.call(&Engine::field_names)); })
      .def("ray_place", [](Self self) { return describe_split(self.engine().pipeline().split()); })
      .def("remote_executor",
           [](Self self) { return RemoteExecutorHandle{self.call(&Engine::remote_executor)}; })
      .def("process_executor",
           [](Self self) {
             const auto executor = self.call(&Engine::process_executor);
             return executor ? nb::cast(ProcessExecutorHandle{executor}) : nb::none();
           })
      .def("begin_iteration",
           [](Self self) { return PythonIteratorHandle(self.call(&Engine::begin_iteration)); })
      .def("next",
           [](Self self, const PythonIteratorHandle& handle, bool dlpack, double seconds) {
             return self.await(dlpack, seconds, &Engine::poll_next, handle.iterator, true);
           })
      .def("peek", [](Self self, bool dlpack,
                      double seconds) { return self.await(dlpack, seconds, &Engine::poll_peek); })
      .def("put_back",
           [](Self self, const PythonIteratorHandle& handle) {
             self.call(&Engine::put_back, handle.iterator);
           })
      .def("describe_stall",
           [](Self self, const nb::list& threads) {
             std::vector<pthread_t> suspects;
             for (const nb::handle thread : threads)
               suspects.push_back(nb::cast<pthread_t>(thread));
             const std::string text = self.call(&Engine::describe_stall, suspects);
             return to_python(std::string_view(text));
           })
      .def("has_length", [](Self self) { return self.engine().has_length(); })
      .def("steps_per_epoch", [](Self self) { return self.call(&Engine::steps_per_epoch); })
      .def("epoch", [](Self self) { return self.call(&Engine::epoch); })
      .def("set_epoch", [](Self self, int64_t epoch) { self.call(&Engine::set_epoch, epoch); })
      .def("upcoming_epoch", [](Self self) { return self.call(&Engine::upcoming_epoch); })
      .def("is_between_loops", [](Self self) { return self.call(&Engine::is_between_loops); })
      .def("upcoming_position_and_order",
           [](Self self) {
             const auto [position, order] = self.call(&Engine::upcoming_position_and_order);
             return nb::make_tuple(position, order);
           })
      .def("set_on_demand", [](Self self, bool value) { self.call(&Engine::set_on_demand, value); })
      .def("pads", [](Self self) { return self.call(&Engine::pads); })
      .def("seed", [](Self self, bool is_final) { return self.call(&Engine::seed, is_final); })
      .def("adopt_seed", [](Self self, int64_t seed) { self.call(&Engine::adopt_seed, seed); })
      .def("take_over_statistics",
           [](Self self, Self old) { self.call(&Engine::take_over_statistics, old.engine()); })
      .def("state",
           [](Self self, bool in_handler, bool is_latest_unused) {
             return to_python(self.call(&Engine::state, in_handler, is_latest_unused));
           })
      .def("stream_state_at_epoch_start",
           [](Self self) { return to_python(self.call(&Engine::stream_state_at_epoch_start)); })
      .def("restore",
           [](Self self, nb::handle state) { self.call(&Engine::restore, to_value(state)); })
      .def("spec", [](Self self) { return to_python(self.call(&Engine::spec)); })
      .def("explain",
           [](Self self) { return to_python(std::string_view(self.call(&Engine::explain))); })
      .def("problems", [](Self self) { return to_python(to_list(self.call(&Engine::problems))); })
      .def("record_index",
           [](Self self, const IndexWriterHandle& handle) {
             self.call(&Engine::record_index, handle.writer);
           })
      .def("index_problem",
           [](Self self) { return to_python(std::string_view(self.call(&Engine::index_problem))); })
      .def("statistics", [](Self self) { return to_python(self.call(&Engine::statistics)); })
      .def("errors", list_errors)
      .def("world_size", [](Self self) { return self.call(&Engine::world_size); })
      .def("cached_steps", [](Self self) { return self.call(&Engine::cached_steps); })
      .def("first_batches", list_first_batches)
      .def("drop_prefetched", [](Self self) { self.call(&Engine::drop_prefetched); })
      .def("is_idle", [](Self self) { return self.call(&Engine::is_idle); })
      .def("use_buffers",
           [](Self self, const BuffersHandle& buffers) {
             self.call(&Engine::use_buffers, buffers.pool);
           })
      .def("record_spans", [](Self self, int64_t count) { self.busy_time().record(count); })
      .def("take_spans", take_spans)
      .def("close", &EngineHandle::close);
  module.def("make_sampler", make_sampler_object);
  module.def("check_cache", [](nb::handle cache) { read_cache(to_value(cache)); });
  module.def("sample_cache_usage", [] {
    const SampleCache::Usage usage = SampleCache::usage();
    return nb::make_tuple(usage.caches, usage.bytes);
  });
  module.def("clear_sample_cache", [] { interruptibly(SampleCache::clear); });
  module.def("split_spec", split_spec);
}

}  // namespace feedline::python
