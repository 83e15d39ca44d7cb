#include "engine/spec.h"

#include <algorithm>
#include <array>

#include "core/args.h"
#include "core/fail.h"
#include "ops/operator.h"
#include "samplers/rule.h"
#include "sources/registry.h"

namespace feedline {
namespace {

constexpr int kSpecVersion = 1;
constexpr int kMaxBatchSize = 1 << 24;
constexpr int kMaxWorldSize = 1 << 24;
constexpr int kMaxThreads = 4096;
constexpr int kMaxPrefetch = 4096;

// All but the sampler.
Dict write_scalar_settings(const Settings& settings) {
  constexpr std::array kLastNames{"partial", "drop", "pad"};
  const auto optional = [](std::optional<int> value) { return value ? Value(*value) : Value(); };
  return {{"batch_size", settings.batch_size},
          {"shuffle", settings.shuffle},
          {"seed", settings.seed},
          {"last", kLastNames[static_cast<size_t>(settings.last)]},
          {"rank", optional(settings.rank)},
          {"world_size", optional(settings.world_size)},
          {"threads", optional(settings.threads)},
          {"prefetch", optional(settings.prefetch)},
          {"on_error", settings.on_error == OnError::kRaise ? "raise" : "replace"}};
}

void check_device(const Args& args) {
  if (!args.has("device") || args.text("device") == "cpu") return;
  if (!args.text("device").starts_with("cuda")) args.reject("device", "\"cpu\"");
  throw DeviceError(
      "Loader: this feedline has no CUDA back end; leave device=\"cpu\" and move each batch "
      "yourself");
}

Last read_last(const Args& args) {
  const bool drop_last = args.has("drop_last") && args.boolean("drop_last");
  if (!args.has("last")) return drop_last ? Last::kDrop : Last::kPartial;
  const Last last = args.choice<Last>(
      "last", {{"partial", Last::kPartial}, {"drop", Last::kDrop}, {"pad", Last::kPad}});
  if (drop_last && last == Last::kPad) args.reject("last", "\"drop\" when drop_last is set");
  return drop_last ? Last::kDrop : last;
}

}  // namespace

LoaderSpec read_spec(const Value& spec) {
  const Args args("spec", spec);
  if (args.has("version") && args.integer("version", 1) > kSpecVersion) {
    fail<ConfigError>("spec: it has version {}; upgrade feedline to read it",
                      args["version"].as_int());
  }
  if (args.has("batch_size")) throw ConfigError(R"(spec: batch_size belongs in "settings")");
  args.allow({"version", "source", "ops", "settings"});
  if (!args["source"].is_dict())
    args.reject("source", R"(like {"type": "ImageFolder", "root": ...})");
  if (args.has("settings") && !args["settings"].is_dict()) args.reject("settings", "a dict");
  LoaderSpec result;
  for (const Value& op : args.list("ops")) result.ops.push_back(op_from_spec(op));
  result.settings = args.has("settings") ? args["settings"] : Dict();
  result.source = source_from_spec(args["source"]);
  return result;
}

Value write_spec(const Source& source, const std::vector<Op>& ops, const Settings& settings) {
  if (settings.sampler_function) {
    throw ConfigError(
        "spec: the sampler is a function, which has no JSON form; give a list of indices, or "
        "pickle the loader");
  }
  List op_specs;
  for (const Op& op : ops) op_specs.push_back(op.spec());
  Dict written = write_scalar_settings(settings);
  if (settings.sampler) written.emplace_back("sampler", to_list(*settings.sampler));
  if (settings.sampler_object) written.emplace_back("sampler", settings.sampler_object->spec());
  return Dict{{"version", kSpecVersion},
              {"source", source.spec()},
              {"ops", op_specs},
              {"settings", written}};
}

Settings read_settings(const Value& settings) {
  const Args args("Loader", settings);
  // The last two shape Python's batches only.
  args.allow({"batch_size", "shuffle", "seed", "sampler", "last", "drop_last", "rank", "world_size",
              "threads", "prefetch", "on_error", "device", "framework", "fields"});
  check_device(args);
  const auto optional = [&](std::string_view name, int min, int max) {
    return args.has(name) ? std::optional<int>(args.integer(name, min, max)) : std::nullopt;
  };
  Settings result;
  result.batch_size = args.integer("batch_size", 1, kMaxBatchSize);
  if (args.has("shuffle")) result.shuffle = args.boolean("shuffle");
  if (settings.find("seed") != nullptr) result.seed = args.integer("seed", 0);
  if (args["sampler"].is_dict()) {
    result.sampler_object = sampler_from_spec(args["sampler"]);
  } else if (args.has("sampler")) {
    result.sampler = args.integers("sampler");
  }
  result.last = read_last(args);
  result.world_size = optional("world_size", 1, kMaxWorldSize);
  result.rank = optional("rank", 0, result.world_size.value_or(kMaxWorldSize) - 1);
  result.threads = optional("threads", 1, kMaxThreads);
  result.prefetch = optional("prefetch", 1, kMaxPrefetch);
  if (args.has("on_error")) {
    result.on_error = args.choice<OnError>(
        "on_error", {{"raise", OnError::kRaise}, {"replace", OnError::kReplace}});
  }
  return result;
}

void check_settings(const Settings& settings) {
  read_settings(write_scalar_settings(settings));
  const std::array samplers{settings.sampler.has_value(), settings.sampler_function != nullptr,
                            settings.sampler_object.has_value()};
  if (std::ranges::count(samplers, true) > 1) {
    throw ConfigError("Loader: give only one of sampler, sampler_function and sampler_object");
  }
  // Beside a sampler that shuffles, shuffle=True asks for nothing but what it gets.
  if (settings.shuffle && settings.sampler_object &&
      !settings.sampler_object->implementation().shuffles()) {
    throw ConfigError("Loader: it has shuffle=True but its sampler has shuffle=False; drop one");
  }
  if (settings.shuffle && (settings.sampler || settings.sampler_function)) {
    throw ConfigError("Loader: a sampler decides the order by itself; leave shuffle=False");
  }
}

}  // namespace feedline
