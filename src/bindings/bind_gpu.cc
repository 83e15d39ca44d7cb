#include "bindings/bind_gpu.h"

#include "bindings/gil.h"
#include "core/args.h"
#include "executors/cuda/host/streams.h"

namespace feedline::python {
namespace {

Array download(const GpuArray& self) {
  return without_gil([&] { return self.memory->to_cpu(self.values); });
}

bool asks_for_a_copy_on_the_host(const nb::kwargs& options) {
  constexpr int kHost = 1;
  const nb::object device = options.get("dl_device", nb::none());
  return !device.is_none() && nb::cast<int>(device[0]) == kHost &&
         !options.get("copy", nb::none()).is(nb::handle(Py_False));
}

nb::tuple shape_of(const GpuArray& self) {
  return nb::tuple(to_python(to_list(self.values.shape())));
}

nb::object export_array(const GpuArray& self, const nb::kwargs& options) {
  if (asks_for_a_copy_on_the_host(options)) {
    return to_dlpack(download(self))
        .attr("__dlpack__")(nb::arg("max_version") = options.get("max_version", nb::none()));
  }
  const nb::dict others;
  intptr_t stream = 0;
  for (const auto [key, value] : options) {
    if (to_string(key) != "stream") {
      others[key] = value;
    } else if (!value.is_none()) {
      stream = nb::cast<intptr_t>(value);
    }
  }
  // A stream of -1 asks for no synchronization on the GPU, so wait on the host instead.
  if (stream == -1) without_gil([&] { self.memory->wait(); });
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  self.memory->use_on(reinterpret_cast<void*>(std::max<intptr_t>(stream, 0)));
  return self.array.attr("__dlpack__")(**others);
}

}  // namespace

void bind_gpu(nb::module_& module) {
  nb::class_<GpuArray>(module, "GpuArray")
      .def("__dlpack__", export_array)
      .def("_to_numpy", [](const GpuArray& self) { return to_numpy(download(self)); })
      .def_prop_ro("shape", shape_of)
      .def("__repr__",
           [](const GpuArray& self) {
             return nb::str("<{} {} on cuda:{}>")
                 .format(to_python(dtype_name(self.values.dtype())), shape_of(self),
                         self.memory->device());
           })
      .def("__array__",
           [](const GpuArray&, const nb::args&, const nb::kwargs&) {
             throw nb::type_error(R"(it is on a GPU; use numpy.from_dlpack(array, device="cpu"))");
           })
      .def("__dlpack_device__",
           [](const GpuArray& self) { return self.array.attr("__dlpack_device__")(); });
  module.def("gpu_name", [](int number) {
    const std::string name = without_gil([&] { return cuda::Streams(number).driver->name(); });
    return to_python(std::string_view(name));
  });
}

}  // namespace feedline::python
