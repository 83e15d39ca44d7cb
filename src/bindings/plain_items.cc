#include "bindings/plain_items.h"

#include <deque>

namespace feedline::python {
namespace {

// A dataset whose names vary without end must not fill the memory.
constexpr size_t kMostForms = 64;

/// The memory of a contiguous array.
class ArrayView {
 public:
  explicit ArrayView(nb::handle array)
      : is_valid_(PyObject_GetBuffer(array.ptr(), &view_, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) == 0) {
    if (!is_valid_) PyErr_Clear();
  }
  ArrayView(const ArrayView&) = delete;
  ArrayView& operator=(const ArrayView&) = delete;
  ~ArrayView() {
    if (is_valid_) PyBuffer_Release(&view_);
  }

  bool is_valid() const { return is_valid_; }
  const Py_buffer* operator->() const { return &view_; }
  Shape shape() const { return {view_.shape, view_.shape + view_.ndim}; }
  std::string_view bytes() const {
    return {static_cast<const char*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
  bool is_valid_;
};

struct SplitItem {
  std::string form;
  std::deque<ArrayView> arrays;

  void add_to_form(uintptr_t number) {
    form.append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  // These return false if the item is not plain.

  bool add_name(nb::handle name) {
    Py_ssize_t size = 0;
    const char* text = PyUnicode_AsUTF8AndSize(name.ptr(), &size);
    if (text == nullptr) {
      PyErr_Clear();
      return false;
    }
    add_to_form(size);
    form.append(text, size);
    return true;
  }

  bool add_value(nb::handle value, nb::handle converters) {
    const nb::object convert = converters[value.type()];
    if (convert.is_none()) return false;
    const ArrayView& array = arrays.emplace_back(convert(value));
    if (!array.is_valid()) return false;
    // `converters` keeps the class alive, so no other class can get its address.
    add_to_form(reinterpret_cast<uintptr_t>(value.type().ptr()));
    add_to_form(array->ndim);
    form.append(array->format).push_back('\0');
    return true;
  }

  bool add_item(nb::handle item, nb::handle converters) {
    if (PyDict_CheckExact(item.ptr())) {
      form = "dict";
      for (const auto [name, value] : nb::borrow<nb::dict>(item)) {
        if (!add_name(name) || !add_value(value, converters)) return false;
      }
      return true;
    }
    if (!PyTuple_CheckExact(item.ptr())) return add_value(item, converters);
    form = "tuple";
    for (const nb::handle value : nb::borrow<nb::tuple>(item)) {
      if (!add_value(value, converters)) return false;
    }
    return true;
  }
};

}  // namespace

nb::object PlainItems::convert(nb::handle item, nb::handle converters) const {
  SplitItem split;
  if (!split.add_item(item, converters)) return nb::none();
  const auto known = forms_.find(split.form);
  if (known == forms_.end()) return nb::none();
  Sample sample = known->second;
  auto view = split.arrays.begin();
  for (auto& [name, field] : sample) {
    field.array = Array(field.array.dtype(), view->shape());
    view++->bytes().copy(field.array.data<char>(), field.array.byte_size());
  }
  return nb::cast(std::move(sample));
}

void PlainItems::learn(nb::handle item, nb::handle converters, nb::handle fields) {
  SplitItem split;
  if (forms_.size() == kMostForms || !split.add_item(item, converters)) return;
  Sample sample = to_sample(fields);
  if (sample.size() != split.arrays.size()) return;
  size_t number = 0;
  for (auto& [name, field] : sample) {
    const ArrayView& view = split.arrays[number];
    const nb::object values = fields[number++][4];
    const ArrayView converted(values);
    if (!converted.is_valid() || std::string_view(converted->format) != view->format ||
        converted.shape() != view.shape()) {
      return;
    }
    field.array = Array(field.array.dtype(), {0});
  }
  forms_.emplace(std::move(split.form), std::move(sample));
}

}  // namespace feedline::python
