#include "bindings/callbacks.h"

#include <atomic>
#include <system_error>

#include "bindings/gil.h"
#include "core/fail.h"
#include "core/hash.h"
#include "sources/fields.h"

namespace feedline::python {
namespace {

// Never released, since a worker thread may outlive the module.
PyObject* the_dispatcher = nullptr;

template <typename ErrorType, typename... Arguments>
nb::object dispatch(Token token, std::optional<uint64_t> seed, Arguments... arguments) {
  const nb::tuple all = nb::make_tuple(token, seed ? nb::cast(*seed) : nb::none(), arguments...);
  nb::object result =
      nb::steal(surviving_shutdown([&] { return PyObject_CallObject(the_dispatcher, all.ptr()); }));
  if (!result.is_valid()) throw nb::python_error();
  if (result.is_none()) throw std::bad_alloc();
  if (PyLong_CheckExact(result.ptr()) != 0) {
    fail<Error>("Python code failed through no fault of the sample: {}",
                std::generic_category().message(nb::cast<int>(result)));
  }
  if (nb::isinstance<nb::str>(result)) throw ErrorType(to_string(result));
  return result;
}

class PythonSource final : public UserDataset {
 public:
  explicit PythonSource(PythonSourceOptions options) : options_(std::move(options)) {
    resize(options_.size, options_.summary);
  }

  /// This is const because loaders hold sources as const. Other threads may be reading meanwhile.
  void resize(int64_t size, const std::string& summary) const {
    size_ = size;
    fine_fingerprint_ = summary.empty() ? 0 : hash(summary) | 1U;
  }

  void use_table(bool is_used) const { uses_table_ = is_used && options_.table; }

  int64_t size() const override { return size_; }
  bool is_pure() const override { return options_.facts.is_pure; }
  const Facts& facts() const override { return options_.facts; }

  Sample read(int64_t index) const override {
    if (auto sample = uses_table_ ? options_.table->read(index) : std::nullopt) {
      return std::move(*sample);
    }
    const HoldGil held;
    return to_sample(dispatch<DataError>(options_.read, seed(), index));
  }

  // The callback leaves out the fields that the column does not need, where that saves time.
  Value cell(std::string_view column, int64_t index) const override {
    const auto known = uses_table_ ? options_.table->read_for_column(column, index) : std::nullopt;
    if (known) return cell_of(*known, column, name(index));
    const HoldGil held;
    const Sample sample = to_sample(
        dispatch<DataError>(options_.read_column, std::nullopt, index, to_python(column)));
    return cell_of(sample, column, name(index));
  }

  std::string name(int64_t index) const override {
    return facts().type_name + "[" + std::to_string(index) + "]";
  }
  std::vector<std::string> classes() const override { return options_.classes; }

  uint64_t fingerprint() const override {
    return hash(facts().type_name + options_.excerpt, size_);
  }
  std::optional<uint64_t> fine_fingerprint() const override {
    const uint64_t fine = fine_fingerprint_;
    return fine != 0 ? std::optional(fine) : std::nullopt;
  }

  std::optional<uint64_t> stamp(int64_t index) const override {
    if (!is_pure()) return std::nullopt;
    const std::optional<uint64_t> seen =
        facts().has_visible_data ? stamp_of_visible_data(index) : static_cast<uint64_t>(index);
    return seen ? std::optional(hash(facts().version, *seen)) : std::nullopt;
  }

 private:
  std::optional<uint64_t> stamp_of_visible_data(int64_t index) const {
    Sample sample;
    try {
      const HoldGil held;
      const nb::object seen = dispatch<DataError>(options_.stamp, std::nullopt, index);
      if (nb::isinstance<nb::bytes>(seen)) {
        const auto bytes = nb::borrow<nb::bytes>(seen);
        if (bytes.size() == 0) return std::nullopt;
        return hash(std::string_view(bytes.c_str(), bytes.size()));
      }
      sample = to_sample(seen);
    } catch (const DataError&) {
      // If the user's code makes the sample, that code's version must stand in for the data.
      return facts().visibility == Visibility::kStamps ? stamp_by_reading(index) : index;
    }
    return digest_of(std::move(sample));
  }

  uint64_t stamp_by_reading(int64_t index) const {
    try {
      return digest_of(read(index));
    } catch (const DataError& error) {
      return hash(error.reason());  // The sample's batch will report it.
    }
  }

  const PythonSourceOptions options_;
  mutable std::atomic<bool> uses_table_ = options_.table != nullptr;
  mutable std::atomic<int64_t> size_ = 0;
  mutable std::atomic<uint64_t> fine_fingerprint_ = 0;  ///< 0 if there is none.
};

}  // namespace

void set_dispatcher(nb::handle dispatcher) { the_dispatcher = dispatcher.inc_ref().ptr(); }

Op make_map(Token token, const std::string& field, const MapOptions& options) {
  const auto call = [token](Sample& sample, Random& random) {
    // A copy, since a Map that is declared deterministic must not draw from `random`.
    Random bits = random;
    const uint64_t low = bits.bits();
    const uint64_t high = bits.bits();
    const uint64_t seed = bits.bits();
    const HoldGil held;
    sample = to_sample(dispatch<DataError>(token, seed, to_python(sample), low, high));
  };
  return Op::map(call, field, options);
}

Op make_filter(Token token, const std::string& field, const MapOptions& options) {
  const auto call = [token](const Sample& sample, Random& random) {
    const uint64_t low = random.bits();
    const uint64_t high = random.bits();
    const HoldGil held;
    return dispatch<DataError>(token, random.bits(), to_python(sample), low, high)
        .is(nb::bool_(true));
  };
  return Op::filter(call, field, options);
}

SourcePtr make_python_source(PythonSourceOptions options) {
  return std::make_shared<PythonSource>(std::move(options));
}

void resize_python_source(const Source& source, int64_t size, const std::string& summary) {
  const auto* dataset = dynamic_cast<const PythonSource*>(&source);
  if (dataset == nullptr || size < 0)
    throw Error("resize: it takes a Python dataset, and a length");
  dataset->resize(size, summary);
}

void use_table_of_python_source(const Source& source, bool is_used) {
  const auto* dataset = dynamic_cast<const PythonSource*>(&source);
  if (dataset == nullptr) throw Error("use_table: it takes a Python dataset");
  dataset->use_table(is_used);
}

std::function<std::vector<int64_t>(int64_t)> make_sampler(Token token) {
  return [token](int64_t epoch) {
    const HoldGil held;
    return to_indices(dispatch<ConfigError>(token, std::nullopt, epoch));
  };
}

}  // namespace feedline::python
