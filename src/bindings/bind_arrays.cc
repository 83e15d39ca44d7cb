#include "bindings/bind_arrays.h"

#include <nanobind/ndarray.h>

#include "bindings/gil.h"
#include "sources/arrays.h"

namespace feedline::python {
namespace {

ArrayColumn borrow_array(nb::handle array, DType dtype) {
  const auto view = nb::cast<nb::ndarray<nb::ro, nb::device::cpu>>(array, false);
  if (view.itemsize() != dtype_size(dtype)) throw Error("an array is not of the type claimed");
  // Worker threads may be reading the array while its loader is dropped.
  ArrayColumn column{Array(dtype, Shape(view.shape_ptr(), view.shape_ptr() + view.ndim()),
                           {share_reference(array), const_cast<void*>(view.data())})};
  for (size_t axis = 0; axis < view.ndim(); ++axis) {
    column.strides.push_back(view.stride(axis) * static_cast<int64_t>(view.itemsize()));
  }
  return column;
}

ArrayColumn copy_strings(nb::handle strings, bool is_text) {
  StringTable table;
  for (const nb::handle item : strings) {
    const auto bytes = nb::cast<nb::bytes>(item);
    table.add("", {bytes.c_str(), bytes.size()});
  }
  table.shrink();
  return {.strings = std::move(table), .is_text = is_text};
}

// Each field is a tuple of (name, dtype or "text" or "bytes", values, is_chw, path, offset).
SourceHandle open_arrays(const nb::list& fields) {
  Named<ArrayColumn> columns;
  for (const nb::handle field : fields) {
    const std::string type = to_string(field[1]);
    const auto dtype = dtype_named(type);
    ArrayColumn column =
        dtype ? borrow_array(field[2], *dtype) : copy_strings(field[2], type == "text");
    column.layout = nb::cast<bool>(field[3]) ? Layout::kCHW : Layout::kHWC;
    column.path = to_string(field[4]);
    column.offset = nb::cast<int64_t>(field[5]);
    columns.set(to_string(field[0]), std::move(column));
  }
  return {without_gil([&] { return arrays_of_columns(std::move(columns)); })};
}

}  // namespace

void bind_arrays(nb::module_& module) { module.def("arrays", open_arrays); }

}  // namespace feedline::python
