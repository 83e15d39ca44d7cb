#include "bindings/convert.h"

#include <nanobind/ndarray.h>

#include <algorithm>
#include <array>

#include "bindings/bind_gpu.h"
#include "core/element.h"
#include "core/fail.h"
#include "core/text.h"
#include "sources/arrays.h"

namespace feedline::python {
namespace {

// The names are in the order of Kind.
constexpr std::array<std::string_view, 10> kKindNames{
    "bytes", "text",      "array", "image",      "mask",
    "boxes", "keypoints", "audio", "bytes list", "text list"};

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

nb::str kind_name(Kind kind) { return to_python(kKindNames[static_cast<size_t>(kind)]); }

Kind kind_named(const std::string& name) {
  return static_cast<Kind>(std::ranges::find(kKindNames, name) - kKindNames.begin());
}

DType to_dtype(nb::handle name) {
  if (const auto dtype = dtype_named(to_string(name))) return *dtype;
  fail<DataError>("arrays of {} are not supported", to_string(name));
}

nb::dlpack::dtype dlpack_type(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  Code code = dtype <= DType::kUint64 ? Code::UInt : Code::Int;
  if (is_float(dtype)) code = dtype == DType::kBfloat16 ? Code::Bfloat : Code::Float;
  if (dtype == DType::kBool) code = Code::Bool;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * dtype_size(dtype)), 1};
}

template <typename Framework>
nb::object wrap_array(const Array& array, DType dtype, const GpuMemory* gpu = nullptr) {
  using Memory = std::shared_ptr<void>;
  const nb::capsule owner(new Memory(array.memory()),
                          [](void* memory) noexcept { delete static_cast<Memory*>(memory); });
  const std::vector<size_t> shape(array.shape().begin(), array.shape().end());
  return nb::ndarray<Framework>(array.data(), shape.size(), shape.data(), owner, nullptr,
                                dlpack_type(dtype),
                                gpu != nullptr ? nb::device::cuda::value : nb::device::cpu::value,
                                gpu != nullptr ? gpu->device() : 0)
      .cast();
}

nb::object to_bytes_list(const Array& packed) {
  nb::list strings;
  for (const std::string_view string : unpack_strings(packed)) {
    strings.append(nb::bytes(string.begin(), string.size()));
  }
  return strings;
}

Array from_bytes_list(nb::handle list) {
  std::vector<std::string_view> strings;
  for (const nb::handle item : list) {
    const auto bytes = nb::cast<nb::bytes>(item);
    strings.emplace_back(bytes.c_str(), bytes.size());
  }
  return pack_strings(strings);
}

nb::object to_string_value(Kind kind, std::string_view string) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size goes with it
  const char* start = string.data();
  if (kind == Kind::kBytes || kind == Kind::kBytesList) return nb::bytes(start, string.size());
  return checked(PyUnicode_DecodeUTF8(start, std::ssize(string), "surrogateescape"));
}

// It agrees with `to_value` in python/feedline/_samples.py.
nb::object to_numpy_value(const Array& array) {
  const DType dtype = array.dtype();
  nb::object values = to_numpy(array);
  if (dtype == DType::kBfloat16) {
    values = values.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16"));
  }
  if (!array.shape().empty()) return values;
  if (dtype == DType::kInt64 || dtype == DType::kFloat64 || dtype == DType::kBool) {
    return values.attr("item")();
  }
  return values[nb::tuple()];
}

nb::object to_batch_value(const BatchField& field, const Array& array, bool dlpack) {
  if (is_string_list(field.kind)) {
    nb::list strings;
    for (const std::string_view string : unpack_strings(array)) {
      strings.append(to_string_value(field.kind, string));
    }
    return strings;
  }
  if (holds_strings(field.kind)) {
    return to_string_value(field.kind, {array.data<char>(), array.byte_size()});
  }
  if (!dlpack) return to_numpy_value(array);
  nb::object wrapped = wrap_array<nb::array_api>(array, array.dtype(), field.gpu.get());
  if (field.gpu) wrapped = nb::cast(GpuArray{std::move(wrapped), array, field.gpu});
  return nb::make_tuple(to_python(dtype_name(array.dtype())), wrapped);
}

}  // namespace

nb::str to_python(std::string_view text) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size goes with it
  const char* start = text.data();
  return nb::borrow<nb::str>(checked(PyUnicode_DecodeFSDefaultAndSize(start, std::ssize(text))));
}

std::string to_string(nb::handle text) {
  const auto bytes = nb::borrow<nb::bytes>(checked(PyUnicode_EncodeFSDefault(text.ptr())));
  return {bytes.c_str(), bytes.size()};
}

nb::object to_python(const Value& value) {
  if (value.is_bool()) return nb::bool_(value.as_bool());
  if (value.is_int()) return nb::int_(value.as_int());
  if (value.is_number()) return nb::float_(value.as_number());
  if (value.is_string()) return to_python(std::string_view(value.as_string()));
  if (value.is_list()) {
    nb::list list;
    for (const Value& item : value.as_list()) list.append(to_python(item));
    return list;
  }
  if (value.is_dict()) {
    nb::dict dict;  // NOLINT(misc-const-correctness)
    for (const auto& [key, item] : value.as_dict()) {
      dict[to_python(std::string_view(key))] = to_python(item);
    }
    return dict;
  }
  return nb::none();
}

Value to_value(nb::handle value) {
  if (value.is_none()) return {};
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::str>(value)) return to_string(value);
  if (int64_t number = 0; nb::isinstance<nb::int_>(value) && nb::try_cast(value, number)) {
    return number;
  }
  if (nb::isinstance<nb::list>(value)) {
    List items;
    for (const nb::handle item : nb::borrow<nb::list>(value)) items.push_back(to_value(item));
    return items;
  }
  if (nb::isinstance<nb::dict>(value)) {
    Dict items;
    for (const auto [key, item] : nb::borrow<nb::dict>(value)) {
      items.emplace_back(to_string(key), to_value(item));
    }
    return items;
  }
  if (double number = 0; nb::try_cast(value, number)) return number;
  throw ConfigError("a number is too large");
}

nb::object to_python(const DataError& error) {
  return nb::module_::import_("feedline.errors")
      .attr("DataError")(to_python(std::string_view(error.reason())),
                         to_python(std::string_view(error.sample())), error.index());
}

nb::list to_python(const Sample& sample) {
  nb::list fields;
  for (const auto& [name, field] : sample) {
    fields.append(nb::make_tuple(
        to_python(std::string_view(name)), kind_name(field.kind), field.layout == Layout::kCHW,
        to_python(dtype_name(field.array.dtype())),
        is_string_list(field.kind) ? to_bytes_list(field.array) : to_numpy(field.array),
        field.ragged, field.uniform));
  }
  return fields;
}

Sample to_sample(nb::handle fields) {
  if (nb::isinstance<Sample>(fields)) return std::move(nb::cast<Sample&>(fields));
  Sample sample;
  for (const nb::handle field : fields) {
    const Kind kind = kind_named(to_string(field[1]));
    sample.set(to_string(field[0]),
               {.kind = kind,
                .array = is_string_list(kind) ? from_bytes_list(field[4])
                                              : to_array(field[4], to_dtype(field[3])),
                .layout = nb::cast<bool>(field[2]) ? Layout::kCHW : Layout::kHWC,
                .ragged = nb::cast<bool>(field[5]),
                .uniform = nb::cast<bool>(field[6]),
                .always_upright = nb::cast<bool>(field[7]),
                .declared = nb::cast<bool>(field[8])});
  }
  return sample;
}

nb::dict to_python(const Batch& batch, bool dlpack) {
  nb::dict fields;  // NOLINT(misc-const-correctness)
  for (const auto& [name, field] : batch) {
    if (field.gpu && !dlpack) throw Error("NumPy cannot hold a batch on a GPU");
    const nb::str key = to_python(std::string_view(name));
    if (field.stacked) {
      fields[key] = to_batch_value(field, field.array, dlpack);
      continue;
    }
    nb::list items;
    for (const Array& item : field.items) items.append(to_batch_value(field, item, dlpack));
    fields[key] = items;
  }
  return fields;
}

nb::object to_numpy(const Array& array) {
  return wrap_array<nb::numpy>(array,
                               array.dtype() == DType::kBfloat16 ? DType::kUint16 : array.dtype());
}

nb::object to_dlpack(const Array& array) { return wrap_array<nb::array_api>(array, array.dtype()); }

Array to_array(nb::handle array, DType dtype) {
  const auto view = nb::cast<nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>>(array, false);
  if (view.itemsize() != dtype_size(dtype)) throw Error("an array is not of the type claimed");
  Array copy(dtype, Shape(view.shape_ptr(), view.shape_ptr() + view.ndim()));
  std::copy_n(static_cast<const char*>(view.data()), copy.byte_size(), copy.data<char>());
  return copy;
}

std::vector<int64_t> to_indices(nb::handle array) {
  const auto view = nb::cast<nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>>(array, false);
  return {view.data(), view.data() + view.size()};
}

}  // namespace feedline::python
