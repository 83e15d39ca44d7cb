#pragma once

#include <string>
#include <unordered_map>

#include "bindings/convert.h"

namespace feedline::python {

/// A shortcut for a dataset's usual items: flat tuples or dicts of arrays, numbers and strings.
///
/// Working out what each value is takes Python longer than many datasets take to make it. But for
/// such an item the answer depends only on its *form*: the names, and each value's class, element
/// type and number of axes. So Python converts one item of each form, and this class the rest.
///
/// `converters` maps a class to a function that makes a contiguous array of a value, or to None.
/// The function returns None for an unusual value. The caller must hold the GIL.
class PlainItems {
 public:
  /// Returns the item as a Sample, or None unless `learn` has seen its form.
  nb::object convert(nb::handle item, nb::handle converters) const;
  /// Remembers the fields that an item has become, if it is plain and its values were not changed.
  void learn(nb::handle item, nb::handle converters, nb::handle fields);

 private:
  /// For each form, a sample whose arrays are empty but have the right element types.
  std::unordered_map<std::string, Sample> forms_;
};

}  // namespace feedline::python
