#include <sys/mman.h>

#include "bindings/bind.h"
#include "bindings/bind_arrays.h"
#include "bindings/bind_gpu.h"
#include "bindings/callbacks.h"
#include "codecs/image/jpeg/encoder.h"
#include "store/cache_folder.h"
#include "store/index_cache.h"
#include "store/index_store.h"
#include "store/shard_cache.h"

namespace feedline::python {
namespace {

void raise_named(const char* type, const Error& error) {
  PyErr_SetObject(nb::module_::import_("feedline.errors").attr(type).ptr(),
                  to_python(std::string_view(error.what())).ptr());
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const DataError& error) {
    const nb::object instance = to_python(error);
    PyErr_SetObject(instance.type().ptr(), instance.ptr());
  } catch (const ConfigError& error) {
    raise_named("ConfigError", error);
  } catch (const DeviceError& error) {
    raise_named("DeviceError", error);
  } catch (const Error& error) {
    raise_named("Error", error);
  }
}

nb::bytes encode_jpeg(nb::handle image, int quality, int subsample_x, int subsample_y,
                      bool progressive, bool optimize, int restart_interval) {
  const Array file =
      jpeg::encode(to_array(image, DType::kUint8),
                   {quality, subsample_x, subsample_y, progressive, optimize, restart_interval});
  return nb::bytes(file.data(), file.byte_size());
}

nb::object cache_usage() {
  const auto location = IndexStore::Location::from_environment();
  const IndexCache::Usage usage = IndexCache::usage(location.folder);
  const ShardCache::Usage shards = ShardCache::usage(location.folder);
  return to_python(Value(Dict{{"folder", location.folder},
                              {"entries", usage.entries},
                              {"bytes", usage.bytes},
                              {"budget", location.budget},
                              {"unpacked_shards", shards.copies},
                              {"unpacked_bytes", shards.copy_bytes},
                              {"offset_tables", shards.tables},
                              {"offset_table_bytes", shards.table_bytes}}));
}

void clear_cache() {
  IndexCache::clear(cache_folder());
  ShardCache::clear(cache_folder());
}

}  // namespace
}  // namespace feedline::python

NB_MODULE(_core, module) {
  using namespace feedline::python;
  // Loaders and batches that are alive at exit are not leaks.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("__version__") = FEEDLINE_VERSION;
  module.def("set_dispatcher", set_dispatcher);
  module.def("encode_jpeg", encode_jpeg);
  // Some builds of Python, such as conda-forge's, lack `os.memfd_create`.
  module.def("memfd_create", [](const char* name) {
    const int descriptor = memfd_create(name, MFD_CLOEXEC);
    if (descriptor >= 0) return descriptor;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  });
  module.def("cache_usage", cache_usage);
  module.def("clear_cache", clear_cache);
  bind_sources(module);
  bind_arrays(module);
  bind_tables(module);
  bind_operators(module);
  bind_engine(module);
  bind_batch_maker(module);
  bind_index_files(module);
  bind_prepare(module);
  bind_remote_workers(module);
  bind_processes(module);
  bind_gpu(module);
  bind_pim(module);
  bind_storage(module);
  bind_diagnosis(module);
}
