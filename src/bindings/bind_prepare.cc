#include "bindings/bind.h"
#include "bindings/gil.h"
#include "pipeline/applied_prefix.h"
#include "pipeline/remote_split.h"
#include "prepare/remote_records.h"

namespace feedline::python {
namespace {

PrepareOptions read_options(const Args& args) {
  PrepareOptions options;
  options.overwrite = args.boolean("overwrite");
  options.keep_bad_samples = args.choice<bool>("on_error", {{"raise", false}, {"keep", true}});
  options.columns = args.texts("columns");
  if (args.has("threads")) options.threads = args.integer("threads", 1, INT32_MAX);
  return options;
}

/// `workers` is a python/feedline/workers/ray/preparing.py object.
RemoteWorkers to_remote_workers(nb::handle workers) {
  const auto connect = [workers](const std::shared_ptr<RemoteExecutor>& executor) {
    const HoldGil held;
    workers.attr("connect")(RemoteExecutorHandle{executor});
  };
  return {to_value(workers.attr("spec")), nb::cast<int>(workers.attr("writers")), connect};
}

SourceHandle prepare_source(const SourceHandle& source, const nb::list& natives,
                            nb::handle settings, nb::handle on_progress, nb::handle on_warning,
                            nb::handle workers) {
  const Args args("prepare", to_value(settings));
  const std::vector<Op> ops = to_ops(natives);
  PrepareOptions options = read_options(args);
  options.on_progress = [on_progress](int64_t stored) {
    const HoldGil held;
    on_progress(stored);
  };
  options.on_warning = [on_warning](const std::string& message) {
    const HoldGil held;
    on_warning(to_python(std::string_view(message)));
  };
  const auto remote = workers.is_none() ? std::nullopt : std::optional(to_remote_workers(workers));
  return {interruptibly([&] {
    return prepare_with(remote ? &*remote : nullptr, source.source, ops, args.text("path"),
                        options);
  })};
}

}  // namespace

void bind_prepare(nb::module_& module) {
  module.def("prepare", prepare_source, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("ray_place",
             [](const nb::list& ops) { return describe_split(RemoteSplit::find(to_ops(ops))); });
  module.def("prepared_steps",
             [](const SourceHandle& source) { return AppliedPrefix(*source.source).size(); });
}

}  // namespace feedline::python
