#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"

// C++ values to Python and back. python/feedline/_samples.py is the other half.

namespace feedline::python {

namespace nb = nanobind;

// File names need not be UTF-8, so text is converted as os.fsdecode and os.fsencode do it.
nb::str to_python(std::string_view text);
std::string to_string(nb::handle text);

nb::object to_python(const Value& value);
Value to_value(nb::handle value);

/// Returns an instance of feedline.DataError.
nb::object to_python(const DataError& error);

/// Returns a list of (name, kind, is_chw, dtype, NumPy array, ragged, uniform). bfloat16 becomes
/// uint16, and a list of strings becomes a list of bytes.
nb::list to_python(const Sample& sample);
/// Reads the same tuples, each followed by always_upright and declared. The arrays are copied, so
/// that freeing a sample never needs the GIL. It also takes, and empties, a bound Sample.
Sample to_sample(nb::handle fields);

/// Returns each field by its name, as one value or a list of values. A value is bytes, a string, a
/// NumPy array or a number. With `dlpack`, which fields on a GPU need, the last two are instead
/// (dtype, DLPack object) for any framework. The arrays refer to the batch's memory.
nb::dict to_python(const Batch& batch, bool dlpack);

// These two do not copy the elements.
nb::object to_numpy(const Array& array);
nb::object to_dlpack(const Array& array);
/// Copies a contiguous NumPy array.
Array to_array(nb::handle array, DType dtype);
std::vector<int64_t> to_indices(nb::handle array);

}  // namespace feedline::python
