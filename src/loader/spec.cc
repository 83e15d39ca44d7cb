#include "loader/spec.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/args.h"
#include "core/fail.h"
#include "core/threads/cpu_limits.h"
#include "io/file.h"
#include "io/remote_storage.h"
#include "ops/operator.h"
#include "order/samplers/algorithm.h"
#include "sources/registry.h"
#include "store/cache_folder.h"

namespace feedline {
namespace {

constexpr int kSpecVersion = 1;
constexpr int kMaxBatchSize = 1 << 24;
constexpr int kMaxWorldSize = 1 << 24;
constexpr int kMaxPrefetch = 4096;
constexpr int kMaxReadAhead = 1024;
constexpr int kMaxShuffleBuffer = 10'000'000;
constexpr int64_t kMaxEpochSize = int64_t{1} << 48;
constexpr int64_t kLeastGpuMemory = 16'000'000;

// Writes all settings except the sampler.
Dict write_scalar_settings(const Settings& settings) {
  constexpr std::array kLastNames{"partial", "drop", "pad"};
  const auto optional = [](auto value) { return value ? Value(*value) : Value(); };
  Dict written{{"batch_size", settings.batch_size},
               {"shuffle", settings.shuffle},
               {"seed", optional(settings.seed)},
               {"last", kLastNames[static_cast<size_t>(settings.last)]},
               {"rank", optional(settings.rank)},
               {"world_size", optional(settings.world_size)},
               {"threads", optional(settings.threads)},
               {"prefetch", optional(settings.prefetch)},
               {"on_error", settings.on_error == OnError::kRaise ? "raise" : "replace"},
               {"device", settings.device},
               {"gpu_memory", settings.gpu_memory}};
  if (const std::optional<Cache>& cache = settings.cache) {
    written.emplace_back("cache", Dict{{"memory", cache->memory},
                                       {"disk", cache->disk},
                                       {"after", cache->after},
                                       {"name", cache->name.empty() ? Value() : cache->name}});
  }
  if (settings.max_error_rate != Settings().max_error_rate) {
    written.emplace_back("max_error_rate", settings.max_error_rate);
  }
  if (settings.timeout) written.emplace_back("timeout", *settings.timeout);
  if (settings.epoch_size) written.emplace_back("epoch_size", *settings.epoch_size);
  if (settings.shuffle_buffer) written.emplace_back("shuffle_buffer", *settings.shuffle_buffer);
  if (settings.read_ahead) written.emplace_back("read_ahead", *settings.read_ahead);
  if (!settings.index_file.empty()) written.emplace_back("index_file", settings.index_file);
  if (!settings.share.empty()) {
    written.emplace_back("share", settings.share);
    written.emplace_back("share_memory", settings.share_memory);
  }
  return written;
}

std::string read_name(const Args& args, std::string_view name) {
  if (!args.has(name)) return "";
  if (!args[name].is_string() || args.text(name).empty()) {
    args.reject(name, R"(a name such as "run-1")");
  }
  return args.text(name);
}

void read_device(const Args& args, Settings& settings) {
  if (args.has("device")) settings.device = args.text("device");
  if (settings.device != "cpu" && !is_gpu_name(settings.device)) {
    args.reject("device", R"("cpu", "cuda" or a name such as "cuda:1")");
  }
  if (!args.has("gpu_memory")) return;
  settings.gpu_memory = read_size(args, "gpu_memory", kLeastGpuMemory, R"(, and at least "16MB")");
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

int64_t read_size(const Args& args, std::string_view name, int64_t least,
                  std::string_view more_rules) {
  constexpr double kMostBytes = 1e18;
  const Value& size = args[name];
  double bytes = size.is_number() ? size.as_number() : -1;
  try {
    if (size.is_string()) bytes = static_cast<double>(parse_byte_size(size.as_string(), ""));
  } catch (const ConfigError&) {
    bytes = -1;
  }
  // A number below 100 was probably meant as a fraction or as gigabytes, so it is refused.
  if (!(bytes >= static_cast<double>(least) && bytes <= kMostBytes) || (bytes > 0 && bytes < 100)) {
    const std::string_view rules = more_rules.empty() ? " from 100 on" : more_rules;
    args.reject(name, fmt::format(R"(a size such as "2GB", or a number of bytes{})", rules));
  }
  return static_cast<int64_t>(bytes);
}

Cache read_cache(const Value& cache) {
  const Args args("Cache", cache);
  args.allow({"memory", "disk", "after", "name"});
  Cache result{.after = args["after"], .name = read_name(args, "name")};
  if (args.has("memory")) result.memory = read_size(args, "memory");
  if (args.has("disk")) {
    result.disk = read_size(args, "disk", 0, " (FEEDLINE_CACHE_DIR says where)");
  }
  if (!args.has("memory") && !args.has("disk")) {
    throw ConfigError(R"(Cache: give it a size, as in memory="8GB" or disk="100GB")");
  }
  if (args.has("after") && !result.after.is_string() &&
      !(result.after.is_int() && result.after.as_int() >= 0)) {
    args.reject("after", R"(an operator, its name, a number of steps, or "auto")");
  }
  return result;
}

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
  for (auto& [name, value] : written) {  // A spec holds no relative path, and no credentials.
    if (name != "index_file") continue;
    value = with_url_versions(absolute_path("Loader: index_file", settings.index_file));
  }
  if (settings.sampler) written.emplace_back("sampler", to_list(*settings.sampler));
  if (settings.sampler_object) written.emplace_back("sampler", settings.sampler_object->spec());
  return Dict{{"version", kSpecVersion},
              {"source", with_url_versions(source.spec())},
              {"ops", op_specs},
              {"settings", written}};
}

Settings read_settings(const Value& settings) {
  const Args args("Loader", settings);
  // The last three keys affect only the form of Python's batches.
  args.allow({"batch_size", "shuffle",        "seed",           "sampler", "last",
              "drop_last",  "rank",           "world_size",     "threads", "prefetch",
              "on_error",   "device",         "gpu_memory",     "cache",   "read_ahead",
              "share",      "share_memory",   "max_error_rate", "timeout", "index_file",
              "epoch_size", "shuffle_buffer", "framework",      "fields",  "pin_memory"});
  const auto optional = [&](std::string_view name, int min, int max) {
    return args.has(name) ? std::optional<int>(args.integer(name, min, max)) : std::nullopt;
  };
  Settings result;
  result.batch_size = args.integer("batch_size", 1, kMaxBatchSize);
  if (args.has("shuffle")) result.shuffle = args.boolean("shuffle");
  // A spec fixes the batches, so there the seed is 0 unless it is given, or is null.
  if (settings.find("seed") == nullptr) result.seed = 0;
  if (args.has("seed")) result.seed = args.integer("seed", 0);
  if (args["sampler"].is_dict()) {
    result.sampler_object = sampler_from_spec(args["sampler"]);
  } else if (args.has("sampler")) {
    result.sampler = args.integers("sampler");
  }
  result.last = read_last(args);
  read_device(args, result);
  result.world_size = optional("world_size", 1, kMaxWorldSize);
  result.rank = optional("rank", 0, result.world_size.value_or(kMaxWorldSize) - 1);
  result.threads = optional("threads", 1, kMaxThreads);
  result.prefetch = optional("prefetch", 1, kMaxPrefetch);
  result.read_ahead = optional("read_ahead", 0, kMaxReadAhead);
  if (args.has("epoch_size")) result.epoch_size = args.integer("epoch_size", 1, kMaxEpochSize);
  result.shuffle_buffer = optional("shuffle_buffer", 1, kMaxShuffleBuffer);
  if (args.has("cache") && !args["cache"].is_dict()) {
    args.reject("cache", R"(like Cache(memory="8GB"))");
  }
  if (args.has("cache")) result.cache = read_cache(args["cache"]);
  if (args.has("index_file")) result.index_file = args.text("index_file");
  result.share = read_name(args, "share");
  if (args.has("share_memory")) result.share_memory = read_size(args, "share_memory", 1);
  if (args.has("on_error")) {
    result.on_error = args.choice<OnError>(
        "on_error", {{"raise", OnError::kRaise}, {"replace", OnError::kReplace}});
  }
  if (args.has("max_error_rate")) result.max_error_rate = args.number("max_error_rate", 0, 1);
  if (args.has("timeout")) {
    const Value& timeout = args["timeout"];
    if (!timeout.is_number() || std::isnan(timeout.as_number()) || timeout.as_number() < 0) {
      args.reject("timeout", "a number of seconds, or None");
    }
    // As in PyTorch, 0 sets no limit.
    if (timeout.as_number() > 0) result.timeout = timeout.as_number();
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
  // With a sampler that shuffles, shuffle=True is redundant and so is allowed.
  if (settings.shuffle && settings.sampler_object &&
      !settings.sampler_object->implementation().shuffles()) {
    throw ConfigError("Loader: it has shuffle=True but its sampler has shuffle=False; drop one");
  }
  if (settings.shuffle && (settings.sampler || settings.sampler_function)) {
    throw ConfigError("Loader: a sampler decides the order by itself; leave shuffle=False");
  }
}

}  // namespace feedline
