#include "bindings/bind_arrays.h"

#include <nanobind/ndarray.h>

#include <atomic>

#include "bindings/gil.h"
#include "sources/arrays.h"

namespace feedline::python {
namespace {

// The one place where C++ holds a Python object: workers may be reading an array while its loader
// is dropped. The last holder may not have the GIL, and must not wait for it, so it leaves the
// reference for Python's main thread to release.
struct Loan {
  PyObject* array;
  Loan* next = nullptr;
};

std::atomic<Loan*> returned = nullptr;

int release_returned(void* /*unused*/) {
  for (Loan* loan = returned.exchange(nullptr); loan != nullptr;) {
    Py_DECREF(loan->array);
    delete std::exchange(loan, loan->next);
  }
  return 0;
}

void give_back(Loan* loan) {
  Loan* head = returned;
  do {
    loan->next = head;
  } while (!returned.compare_exchange_weak(head, loan));
  // If Python's queue is full, the next call takes this one along.
  if (Py_IsInitialized() != 0) Py_AddPendingCall(release_returned, nullptr);
}

ArrayColumn share_array(nb::handle array, DType dtype) {
  const auto view = nb::cast<nb::ndarray<nb::ro, nb::device::cpu>>(array, false);
  if (view.itemsize() != dtype_size(dtype)) throw Error("an array is not of the type claimed");
  const std::shared_ptr<Loan> loan(new Loan{array.inc_ref().ptr()}, give_back);
  ArrayColumn column{Array(dtype, Shape(view.shape_ptr(), view.shape_ptr() + view.ndim()),
                           {loan, const_cast<void*>(view.data())})};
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

// Each is (name, dtype or "text" or "bytes", values, is_chw, path, offset).
SourceHandle open_arrays(const nb::list& fields) {
  Named<ArrayColumn> columns;
  for (const nb::handle field : fields) {
    const std::string type = to_string(field[1]);
    const auto dtype = dtype_named(type);
    ArrayColumn column =
        dtype ? share_array(field[2], *dtype) : copy_strings(field[2], type == "text");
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
