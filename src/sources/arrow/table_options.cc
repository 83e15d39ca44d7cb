#include "sources/arrow/table_options.h"

#include "sources/fields.h"

namespace feedline::arrow {

TableOptions::TableOptions(const Args& spec)
    : format(spec.owner()), is_streaming(spec.has("streaming") && spec.boolean("streaming")) {
  if (format == "Parquet") {
    spec.allow({"type", "paths", "columns", "root", "classes", "streaming"});
  } else {
    spec.allow({"type", "paths", "columns", "root", "classes"});
  }
  patterns = spec.texts("paths");
  if (spec.has("columns")) {
    if (spec["columns"].is_list() && spec["columns"].as_list().empty()) {
      spec.reject("columns", "at least one name, or None for all");
    }
    columns = to_list(spec.texts("columns"));
  }
  if (spec.has("root")) root = absolute_folder(format, spec.text("root"));
  if (spec.has("classes")) classes = spec.texts("classes");
  check_classes(format, classes);
  ClassNumbers numbers;
  for (const std::string& name : classes) numbers.emplace(name, std::ssize(numbers));
  if (!numbers.empty()) class_numbers = std::make_shared<const ClassNumbers>(std::move(numbers));
}

Dict TableOptions::spec(const std::vector<std::string>& paths) const {
  Dict spec{{"type", format}, {"paths", to_list(paths)}};
  if (!columns.is_null()) spec.emplace_back("columns", columns);
  if (!root.empty()) spec.emplace_back("root", root);
  if (!classes.empty()) spec.emplace_back("classes", to_list(classes));
  if (is_streaming) spec.emplace_back("streaming", true);
  return spec;
}

}  // namespace feedline::arrow
