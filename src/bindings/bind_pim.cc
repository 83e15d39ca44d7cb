#include "bindings/bind.h"
#include "bindings/gil.h"
#include "profiling/pim_trial.h"

namespace feedline::python {

void bind_pim(nb::module_& module) {
  using Self = PimTrial&;
  nb::class_<PimTrial>(module, "PimTrial")
      .def("__init__",
           [](PimTrial* self, const SourceHandle& source, const nb::list& ops, bool in_memory) {
             std::vector<Op> steps;
             for (const nb::handle op : ops) steps.push_back(nb::cast<Op>(op));
             interruptibly([&] { new (self) PimTrial(source.source, steps, in_memory); });
           })
      .def("simulate",
           [](Self self) { return to_python(interruptibly([&] { return self.simulate(); })); })
      .def("time_cpu",
           [](Self self, double seconds) {
             return interruptibly([&] { return self.time_cpu(seconds); });
           })
      .def("replay_round",
           [](Self self) { return to_python(interruptibly([&] { return self.replay_round(); })); })
      .def("model", [](Self self, const nb::list& ranks) {
        std::vector<int64_t> counts;
        for (const nb::handle count : ranks) counts.push_back(nb::cast<int64_t>(count));
        return to_python(self.model(counts));
      });
}

}  // namespace feedline::python
