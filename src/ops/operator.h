#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "codecs/audio/header.h"
#include "core/args.h"
#include "feedline/op.h"
#include "feedline/random.h"
#include "plan/lazy_field.h"
#include "plan/place.h"

namespace feedline {

/// Everything that a step's random numbers depend on. For a batch, `position` is that of its first
/// sample.
struct DrawKey {
  uint64_t seed = 0;
  uint64_t epoch = 0;
  uint64_t position = 0;
  uint64_t stream = 0;  ///< Gives each step its own random numbers.
};

/// The headers that every file is assumed to have in the dry run, which checks a pipeline without
/// data when a loader is constructed.
struct DryRunHeaders {
  ImageHeader image;
  audio::Header audio;
};

/// What an operator is given besides the sample or batch itself.
struct Context {
  Context(const DrawKey& draw_key, Backend& thread_backend,
          const DryRunHeaders* dry_run_headers = nullptr)
      : key(draw_key),
        random(key.seed, key.stream, key.epoch, key.position),
        backend(thread_backend),
        assumed_headers(dry_run_headers) {}

  DrawKey key;
  Random random;
  /// Computes pending work, for a step that must see actual values.
  Backend& backend;
  /// Set only in the dry run at construction. The sample is then the source's outline: it has the
  /// right fields, but no real files or values.
  const DryRunHeaders* assumed_headers;
  /// Whether only the types and shapes of the result are wanted, so that no pixel is computed and
  /// no Map is called. This holds in the dry run, and also on real samples while RandomApply and
  /// RandomChoice try each of their branches.
  bool shapes_only = assumed_headers != nullptr;
  /// Whether a GPU is to compute what is pending.
  bool on_gpu = false;
  /// If set, each step is stored here as it starts, so that a stall can be traced to it.
  std::atomic<const Operator*>* current_step = nullptr;
};

/// Thrown when `Context::shapes_only` is set, by a step whose result cannot be known without data.
struct EndOfDryRun : std::exception {};

/// What a step works on. In a pipeline they come in this order.
enum class Scope : uint8_t {
  kSample,
  kStacking,  ///< It decides how samples become a batch.
  kBatch,
};

/// The base class of all steps. An operator checks its arguments in its constructor. For each
/// sample, it draws its random numbers and appends primitives to the fields' chains.
class Operator {
 public:
  explicit Operator(const Args& args) : args_(args) {}
  virtual ~Operator() = default;

  /// Throws ConfigError if the pipeline is at fault, and DataError if the sample is.
  virtual void apply(LazySample& sample, Context& context) const = 0;

  /// Returns what the step works on. Unless that is kSample, `apply` only checks and prepares each
  /// sample, and draws nothing.
  virtual Scope scope() const { return Scope::kSample; }
  virtual void apply_to_batch(Batch& /*batch*/, Context& /*context*/) const {}

  /// Returns what an executor must support to run this step.
  virtual Requirement requirement() const { return Requirement::kIntegers; }
  /// Returns the operator with the highest requirement among this one and those nested in it.
  virtual const Operator& most_demanding() const { return *this; }

  /// Returns the operators that are nested directly in this one.
  virtual std::span<const Op> children() const { return {}; }

  /// Returns whether the result depends only on the sample and the random draws. Only the user's
  /// functions, and operators that contain them, can be impure.
  virtual bool is_pure() const;
  /// Returns whether the result depends only on the sample, so that it can be cached or prepared.
  virtual bool is_deterministic() const { return false; }
  /// Returns whether the step only widens or rescales values, so that running it again is faster
  /// than reading a stored result.
  virtual bool is_conversion() const { return false; }
  /// Returns whether the step may drop the start of a clip, which makes the file's decoder seek.
  virtual bool crops_audio() const { return false; }

  /// Returns the JSON form, such as `{"op": "Resize", "size": 256}`.
  virtual Value spec() const;
  const std::string& name() const { return args_.owner(); }
  /// Returns the constructor call as it would be written in Python.
  std::string describe() const;

 protected:
  const Args& arguments() const { return args_; }
  virtual std::string describe_argument(const std::string& /*key*/, const Value& value) const {
    return literal(value);
  }

  /// Returns the field called `name`. Throws ConfigError if there is none.
  LazyField& field(LazySample& sample, std::string_view name) const;

 private:
  Args args_;
};

/// One argument in an operator's declaration.
struct Parameter {
  std::string_view name;
  std::string_view python_type;
  std::optional<Value> default_value;  ///< kRequired if there is no default.
  std::string_view doc;
  bool keyword_only = false;
};

inline constexpr std::nullopt_t kRequired = std::nullopt;

/// Declares the `field` argument, which limits an operator to some fields.
Parameter field_parameter();
/// Returns the sorted names in the `field` argument, or none if it is not given.
std::vector<std::string> read_field_names(const Args& args);

/// Returns `given` with the defaults added. Throws ConfigError for an unknown or a missing
/// argument.
Args complete_arguments(std::string_view owner, std::span<const Parameter> parameters, Dict given);

/// An operator's Python class, type stub, JSON form and reference entry all come from this.
struct Declaration {
  std::string_view name;
  std::string_view doc;
  /// What the results are tested against, and how closely they agree. It completes a sentence that
  /// begins with "Matches".
  std::string_view oracle;
  std::vector<Parameter> parameters;
  std::shared_ptr<const Operator> (*create)(const Args& args, std::span<const Op> steps);
  /// The name of the argument that holds other operators, if there is one.
  std::string_view operators_in = {};
};

template <typename T>
std::shared_ptr<const Operator> create(const Args& args,
                                       [[maybe_unused]] std::span<const Op> steps) {
  if constexpr (std::is_constructible_v<T, Args>) {
    return std::make_shared<T>(args);
  } else {
    return std::make_shared<T>(args, steps);
  }
}

/// Registers an operator when the library is loaded. Each operator's file defines one as a
/// constant.
struct Registration {
  explicit Registration(Declaration declaration);
};

/// Returns the declarations of all operators, sorted by name.
const std::vector<Declaration>& declarations();

/// Constructs the operator called `name`. A nested operator is given in `arguments` either by its
/// JSON form or by its index in `steps`.
std::shared_ptr<const Operator> make_operator(std::string_view name, Dict arguments,
                                              std::span<const Op> steps = {});

/// Constructs an operator from its JSON form, such as `{"op": "Resize", "size": 256}`.
Op op_from_spec(const Value& spec);

}  // namespace feedline
