#include <fmt/format.h>

#include <algorithm>

#include "bindings/bind.h"
#include "bindings/callbacks.h"
#include "bindings/gil.h"
#include "bindings/plain_items.h"
#include "core/args.h"
#include "io/path_patterns.h"
#include "io/remote_storage.h"
#include "sources/column_reader.h"
#include "sources/mix.h"
#include "sources/registry.h"
#include "sources/stream.h"

namespace feedline::python {
namespace {

// Names the sample in any DataError from `call`.
template <typename Call>
auto about_sample(const Source& source, int64_t index, Call call) {
  try {
    return call();
  } catch (const DataError& error) {
    throw DataError(index, source.name(index), error.reason());
  }
}

nb::list read_sample(const SourceHandle& handle, int64_t index) {
  const Source& source = *handle.source;
  if (index < 0 || index >= source.size()) throw nb::index_error("no such sample");
  return to_python(interruptibly(
      [&] { return about_sample(source, index, [&] { return source.read(index); }); }));
}

nb::object read_column(const SourceHandle& handle, nb::handle name) {
  const Source& source = *handle.source;
  const std::string column = to_string(name);
  return to_python(interruptibly([&] {
    List cells;
    ColumnReader reader(source, column);
    for (int64_t i = 0; i < source.size(); ++i) {
      cells.push_back(about_sample(source, i, [&] { return reader.next(); }));
    }
    return Value(std::move(cells));
  }));
}

SourceHandle open_source(nb::handle spec) {
  const Value value = to_value(spec);
  return {interruptibly([&] { return source_from_spec(value); })};
}

nb::object list_paths(nb::handle pattern) {
  const std::string text = to_string(pattern);
  return to_python(to_list(interruptibly([&] { return expand_paths("INPUT", {text}); })));
}

std::vector<SourcePtr> to_sources(const nb::list& handles) {
  std::vector<SourcePtr> sources;
  for (const nb::handle handle : handles) sources.push_back(nb::cast<SourceHandle&>(handle).source);
  return sources;
}

/// `facts` has the members of PythonSourceOptions and of its facts, by name.
SourceHandle python_source(const nb::dict& facts, const DatasetReaderHandle* table) {
  using Visibility = UserDataset::Visibility;
  const Args args("PythonDataset", to_value(facts));
  const auto visibility = args.choice<Visibility>("visibility", {{"stamps", Visibility::kStamps},
                                                                 {"reading", Visibility::kReading},
                                                                 {"none", Visibility::kNone}});
  return {make_python_source(
      {.read = args.integer("read", 0),
       .read_column = args.integer("read_column", 0),
       .stamp = args.integer("stamp", 0),
       .size = args.integer("size", 0),
       .classes = args.texts("classes"),
       .excerpt = args["excerpt"].as_string(),
       .summary = args["summary"].as_string(),
       .facts = {args["type_name"].as_string(), args.boolean("is_pure"),
                 args["version"].as_string(), visibility, args.boolean("has_visible_data")},
       .table = table != nullptr ? table->reader : nullptr})};
}

/// Describes whether a source's samples may be stored, and how they are told apart from others.
nb::object describe_reuse(const SourceHandle& handle) {
  const Source& source = *handle.source;
  return to_python(interruptibly([&] {
    const auto is_stamped = [](const Source* leaf) { return has_stamps(*leaf); };
    return Value(
        Dict{{"why_impure", why_impure(source)},
             {"why_unversioned", why_unversioned(source, UserDataset::Visibility::kReading)},
             {"has_stamps", source.is_pure() && std::ranges::all_of(leaves_of(source), is_stamped)},
             {"fine_fingerprint", fmt::format("{:x}", source.fine_fingerprint().value_or(0))}});
  }));
}

nb::object stamp(const SourceHandle& handle, int64_t index) {
  if (index < 0 || index >= handle.source->size()) throw nb::index_error("no such sample");
  const std::optional<uint64_t> found =
      without_gil([&] { return stamp_of(*handle.source, index); });
  return found ? nb::object(nb::int_(*found)) : nb::none();
}

}  // namespace

void bind_sources(nb::module_& module) {
  using Self = const SourceHandle&;
  nb::class_<SourceHandle>(module, "Source")
      .def("size", [](Self self) { return self.source->size(); })
      .def("is_stream", [](Self self) { return as_stream(*self.source) != nullptr; })
      .def("without_weights", [](Self self) { return SourceHandle{without_weights(self.source)}; })
      .def("read", read_sample)
      .def("column", read_column)
      .def("classes", [](Self self) { return to_python(to_list(self.source->classes())); })
      .def("warnings", [](Self self) { return to_python(to_list(self.source->warnings())); })
      .def("ignored", [](Self self) { return self.source->ignored(); })
      .def("fingerprint", [](Self self) { return self.source->fingerprint(); })
      .def("is_pure", [](Self self) { return self.source->is_pure(); })
      .def("describe_reuse", describe_reuse)
      .def("identity",
           [](Self self) { return interruptibly([&] { return identity_of(*self.source); }); })
      .def("stamp", stamp)
      .def(
          "resize",
          [](Self self, int64_t size, nb::handle summary) {
            resize_python_source(*self.source, size, summary.is_none() ? "" : to_string(summary));
          },
          nb::arg("size"), nb::arg("summary") = nb::none())
      .def("use_table",
           [](Self self, bool is_used) { use_table_of_python_source(*self.source, is_used); })
      .def("spec", [](Self self) { return to_python(with_url_versions(self.source->spec())); });
  const nb::class_<Sample> sample(module, "Sample");
  nb::class_<PlainItems>(module, "PlainItems")
      .def(nb::init<>())
      .def("convert", &PlainItems::convert)
      .def("learn", &PlainItems::learn);
  module.def("open_source", open_source);
  module.def("expand_paths", list_paths);
  module.def("subset", [](Self source, nb::handle indices) {
    return SourceHandle{subset(source.source, to_indices(indices))};
  });
  module.def("concat",
             [](const nb::list& parts) { return SourceHandle{concat(to_sources(parts))}; });
  module.def("mix", [](const nb::list& parts, nb::handle weights) {
    const Args args("Mix", Dict{{"weights", to_value(weights)}});
    return SourceHandle{mix(to_sources(parts), args.numbers("weights"))};
  });
  module.def("python_source", python_source, nb::arg(), nb::arg().none());
}

}  // namespace feedline::python
