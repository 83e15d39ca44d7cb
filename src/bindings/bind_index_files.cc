// What `feedline index` needs to write an index file.

#include "bindings/bind.h"
#include "bindings/gil.h"
#include "core/args.h"
#include "io/remote/address.h"
#include "io/remote_storage.h"
#include "pipeline/index_location.h"
#include "store/index_file_writer.h"

namespace feedline::python {
namespace {

// Returns nothing for a file that is missing, damaged or of another version. A server's failure is
// an error, since the file's entries would be lost.
std::optional<IndexFile> open_old_index(const std::string& path) {
  try {
    std::optional<InputFile> file = open_if_present(path);
    return file ? std::optional(IndexFile(std::move(*file))) : std::nullopt;
  } catch (const UnusableIndexFile&) {
    return std::nullopt;
  }
}

int64_t finish_index_file(const IndexWriterHandle& self, nb::handle old_path) {
  const std::string path = to_string(old_path);
  return interruptibly([&] {
    if (const auto old = open_old_index(absolute_path("the index file", path))) {
      self.writer->merge(*old);
    }
    return self.writer->finish();
  });
}

}  // namespace

void bind_index_files(nb::module_& module) {
  module.attr("INDEX_FILE_NAME") = to_python(kIndexFileName);
  module.def("index_folders", [](const SourceHandle& source) {
    return to_python(
        to_list(without_gil([&] { return index_location(*source.source); }).dataset_folders));
  });
  module.def("check_index_destination", [](nb::handle path) {
    const std::string name = to_string(path);
    interruptibly([&] { check_index_destination(absolute_path("the index file", name)); });
  });
  module.def("index_url_for_spec", [](nb::handle url) {
    const std::string given = to_string(url);
    return to_python(interruptibly(
        [&] { return with_url_versions(absolute_path("Loader: index_file", given)); }));
  });
  module.def("parse_url", [](nb::handle url) {
    const remote::Address address = remote::Address::parse(to_string(url));
    const auto text = [](std::string_view part) { return to_python(part); };
    return nb::make_tuple(text(address.url), text(address.login), text(address.query));
  });
  nb::class_<IndexWriterHandle>(module, "IndexWriter")
      .def(
          "__init__",
          [](IndexWriterHandle* self, nb::handle path, bool in_place) {
            const std::string name = to_string(path);
            std::construct_at(
                self, in_place ? std::make_shared<IndexFileWriter>(IndexFileWriter::InPlace{name})
                               : std::make_shared<IndexFileWriter>(name));
          },
          nb::arg("path"), nb::arg("in_place") = false)
      .def("finish", finish_index_file);
}

}  // namespace feedline::python
