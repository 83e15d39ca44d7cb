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
#include "plan/device.h"
#include "plan/lazy_field.h"

namespace feedline {

/// All that a step's draws depend on. A batch has the position of its first sample.
struct DrawKey {
  uint64_t seed = 0;
  uint64_t epoch = 0;
  uint64_t position = 0;
  uint64_t stream = 0;  ///< Tells the steps apart.
};

/// The headers to assume for any file, when a pipeline is rehearsed without data.
struct DryRunHeaders {
  ImageHeader image;
  audio::Header audio;
};

/// What an operator has to work with, for one sample or one batch.
struct Context {
  Context(const DrawKey& draws, Backend& pixels, const DryRunHeaders* rehearsed = nullptr)
      : key(draws),
        random(key.seed, key.stream, key.epoch, key.position),
        backend(pixels),
        assumed_headers(rehearsed) {}

  DrawKey key;
  Random random;
  /// For a step that needs pixels.
  Backend& backend;
  /// Null unless the pipeline is being rehearsed.
  const DryRunHeaders* assumed_headers;
  /// Whether only the result's form is wanted, so that no pixel is computed and no Map is called.
  bool shapes_only = assumed_headers != nullptr;
  /// Whether a GPU is to compute what is pending.
  bool on_gpu = false;
  /// If set, each step is stored here as it starts, so that a stall can be traced to it.
  std::atomic<const Operator*>* current_step = nullptr;
};

/// Thrown in a dry run by a step whose result cannot be known without data.
struct EndOfDryRun : std::exception {};

/// What a step works on. In a pipeline they come in this order.
enum class Scope : uint8_t {
  kSample,
  kStacking,  ///< It decides how samples become a batch.
  kBatch,
};

/// Checks its arguments when it is made, and for each sample draws its random numbers and adds
/// primitives to the fields' chains.
class Operator {
 public:
  explicit Operator(const Args& args) : args_(args) {}
  virtual ~Operator() = default;

  /// Throws ConfigError if the pipeline is at fault, and DataError if the sample is.
  virtual void apply(LazySample& sample, Context& context) const = 0;

  /// In any scope but the first, `apply` only checks and readies each sample, and draws nothing.
  virtual Scope scope() const { return Scope::kSample; }
  virtual void apply_to_batch(Batch& /*batch*/, Context& /*context*/) const {}

  virtual Requirement requirement() const { return Requirement::kIntegers; }
  /// Of it and the operators that it holds.
  virtual const Operator& most_demanding() const { return *this; }

  /// The operators that it holds directly.
  virtual std::span<const Op> children() const { return {}; }

  /// Whether its result follows from the sample and its draws alone. Only the user's functions,
  /// and operators that hold them, may be impure.
  virtual bool is_pure() const;
  /// Whether its result follows from the sample alone, whatever the draws, so that it can be kept.
  virtual bool is_deterministic() const { return false; }
  /// Whether it only widens or rescales values, which is quicker than reading its result back.
  virtual bool is_conversion() const { return false; }
  /// Whether it may leave out the start of a clip, so that the file's decoder seeks.
  virtual bool crops_audio() const { return false; }

  virtual Value spec() const;
  const std::string& name() const { return args_.owner(); }
  /// As the call would be written in Python.
  std::string describe() const;

 protected:
  const Args& arguments() const { return args_; }
  virtual std::string describe_argument(const std::string& /*key*/, const Value& value) const {
    return literal(value);
  }

  /// The field called `name`. Throws ConfigError if there is none.
  LazyField& field(LazySample& sample, std::string_view name) const;

 private:
  Args args_;
};

struct Parameter {
  std::string_view name;
  std::string_view python_type;
  std::optional<Value> default_value;  ///< None if the argument is required.
  std::string_view doc;
  bool keyword_only = false;
};

inline constexpr std::nullopt_t kRequired = std::nullopt;

/// The `field` argument that narrows an operator to some fields, and its sorted names.
Parameter field_parameter();
std::vector<std::string> read_field_names(const Args& args);

/// Adds the defaults. Throws ConfigError for an argument that is unknown or missing.
Args complete_arguments(std::string_view owner, std::span<const Parameter> parameters, Dict given);

/// An operator's Python class, type stub, JSON form and reference entry all come from this.
struct Declaration {
  std::string_view name;
  std::string_view doc;
  /// What the results are tested against, and how closely they agree.
  std::string_view oracle;
  std::vector<Parameter> parameters;
  std::shared_ptr<const Operator> (*create)(const Args& args, std::span<const Op> steps);
  /// The argument that holds other operators, if one does.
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

/// Each operator's file has one.
struct Registration {
  explicit Registration(Declaration declaration);
};

/// Sorted by name.
const std::vector<Declaration>& declarations();

/// Where an argument holds operators, each is its JSON form, or else its number among `steps`.
std::shared_ptr<const Operator> make_operator(std::string_view name, Dict arguments,
                                              std::span<const Op> steps = {});

/// From `{"op": "Resize", "size": 256}` and the like.
Op op_from_spec(const Value& spec);

}  // namespace feedline
