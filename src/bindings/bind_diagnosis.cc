#include "bindings/bind.h"
#include "bindings/gil.h"
#include "io/cold_reads.h"
#include "loader/spec.h"
#include "order/world.h"
#include "profiling/probe.h"

namespace feedline::python {

void bind_diagnosis(nb::module_& module) {
  module.def("probe", [](const SourceHandle& source, const nb::list& natives, nb::handle numbers,
                         double seconds) {
    const std::vector<Op> ops = to_ops(natives);
    const std::vector<int64_t> indices = to_indices(numbers);
    return to_python(interruptibly([&] { return probe(source.source, ops, indices, seconds); }));
  });
  module.def("set_cold_reads", set_cold_reads);
  module.def("default_threads", default_threads);
  module.def("read_size", [](nb::handle owner, nb::handle name, nb::handle size) {
    const std::string key = to_string(name);
    return read_size(Args(to_string(owner), Dict{{key, to_value(size)}}), key);
  });
}

}  // namespace feedline::python
