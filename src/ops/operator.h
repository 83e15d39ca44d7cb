#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/args.h"
#include "feedline/random.h"
#include "plan/draft.h"

namespace feedline {

/// What an operator has to work with, for one sample.
struct Context {
  Random random;
  /// For a step that needs pixels.
  Backend& backend;
  /// Set when the pipeline is rehearsed without data: the header to assume for any image.
  const ImageHeader* rehearsal = nullptr;
};

/// Thrown in a rehearsal by a step whose result cannot be known without data.
struct EndOfRehearsal : std::exception {};

/// Checks its arguments when it is made, and for each sample draws its random numbers and adds
/// primitives to the fields' chains.
class Operator {
 public:
  explicit Operator(const Args& args) : args_(args) {}
  virtual ~Operator() = default;

  /// Throws ConfigError if the pipeline is at fault, and DataError if the sample is.
  virtual void apply(DraftSample& sample, Context& context) const = 0;
  virtual Value spec() const;

  const std::string& name() const { return args_.owner(); }
  /// As the call would be written in Python.
  std::string describe() const;

 protected:
  /// The field called `name`. Throws ConfigError if there is none.
  Draft& field(DraftSample& sample, std::string_view name) const;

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

/// An operator's Python class, type stub, JSON form and reference entry all come from this.
struct Declaration {
  std::string_view name;
  std::string_view doc;
  /// What the results are tested against, and how closely they agree.
  std::string_view oracle;
  std::vector<Parameter> parameters;
  std::shared_ptr<const Operator> (*create)(const Args& args);
};

template <typename T>
std::shared_ptr<const Operator> create(const Args& args) {
  return std::make_shared<T>(args);
}

/// Each operator's file has one.
struct Registration {
  explicit Registration(Declaration declaration);
};

/// Sorted by name.
const std::vector<Declaration>& declarations();

std::shared_ptr<const Operator> make_operator(std::string_view name, Dict arguments);

}  // namespace feedline
