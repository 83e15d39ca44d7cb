#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "core/args.h"

namespace feedline {

/// What a step needs of the place that runs it. Each needs more than the one before.
enum class Requirement : uint8_t {
  kIntegers,  ///< Primitives that integer arithmetic defines, or none.
  kFilters,   ///< Slices, resampling and spectra of audio, which fixed point can approximate.
  kFloats,
  kReusedResult,  ///< Several branches use one result, which only a GPU computes again for each.
  kValues,        ///< The step must see actual values, so it stays on the CPU.
};

/// The first argument of `On`: a description of where steps should run. It holds no resources. A
/// loader opens an executor for it (see runtime/executor.h).
class Place {
 public:
  virtual ~Place() = default;

  virtual Value spec() const = 0;
  /// Returns the name that messages use, such as "cuda:1".
  virtual std::string_view name() const = 0;
  /// Returns the name under which its executor is registered.
  virtual std::string_view type() const { return name(); }
  /// Returns why the place cannot run a step with this requirement, or "" if it can.
  virtual std::string_view why_unsupported(Requirement /*requirement*/) const { return {}; }
  /// A GPU also runs batch operators, and computes a result again for each branch that uses it.
  virtual bool is_gpu() const { return false; }
  /// Returns whether it computes with this machine's CPU back end, and so gives the same floats.
  virtual bool is_cpu() const { return false; }
  /// Returns whether its workers read the source themselves (see pipeline/remote_split.h).
  virtual bool is_remote() const { return false; }
};

using PlacePtr = std::shared_ptr<const Place>;
using PlaceReader = PlacePtr (*)(const Args& spec);

/// Makes `place_from_spec` accept the given type. `ExecutorRegistration` calls this.
void register_place(std::string_view type, PlaceReader read);

/// Reads "cuda", `{"type": "Pim", ...}` and the like. Returns null for "cpu".
PlacePtr place_from_spec(const Value& spec);

/// Returns whether `name` is "cuda", or "cuda:" and a number.
bool is_gpu_name(std::string_view name);
/// Returns the number in a name such as "cuda:1", if it has one.
std::optional<int> gpu_number(std::string_view name);

}  // namespace feedline
