#include "prepare/manifest.h"

#include <fmt/ranges.h>

#include <charconv>

#include "core/args.h"
#include "core/fail.h"
#include "ops/step_identity.h"
#include "prepare/field_record.h"

namespace feedline {
namespace {

constexpr int64_t kMostSamples = int64_t{1} << 53;

// Hashes are written as text, because JSON readers round large integers.
std::string hex(uint64_t number) { return fmt::format("{:016x}", number); }

uint64_t read_hex(const Args& args, std::string_view name) {
  const std::string_view text = args.text(name);
  uint64_t number = 0;
  if (text.size() != 16 ||
      std::from_chars(text.begin(), text.end(), number, 16).ptr != text.end()) {
    args.reject(name, "16 hexadecimal digits");
  }
  return number;
}

// A name that is not UTF-8, as a folder's may be, becomes a list of its bytes.
Value write_name(const std::string& name) {
  if (Value::parse(Value(name).to_json()).as_string() == name) return name;
  return to_list(std::vector<uint8_t>(name.begin(), name.end()));
}

std::string read_name(const Value& name) {
  if (!name.is_list()) return name.as_string();
  std::string bytes;
  for (const Value& byte : name.as_list()) bytes += static_cast<char>(byte.as_int());
  return bytes;
}

Value write_names(const std::vector<std::string>& names) {
  List list;
  for (const std::string& name : names) list.push_back(write_name(name));
  return list;
}

std::vector<std::string> read_names(const List& list) {
  std::vector<std::string> names;
  for (const Value& name : list) names.push_back(read_name(name));
  return names;
}

Value write_outline(const LazySample& outline) {
  List fields;
  for (const auto& [name, lazy] : outline) {
    fields.emplace_back(Dict{
        {"name", write_name(name)}, {"form", form_of(lazy)}, {"shape", to_list(lazy.shape())}});
  }
  return fields;
}

LazySample read_outline(const List& fields) {
  LazySample outline;
  for (const Value& field : fields) {
    const Args args("a field of outline", field);
    outline.set(read_name(field["name"]), field_of_form(args.text("form"), args.integers("shape")));
  }
  return outline;
}

void check_step(const Value& identity) {
  const Args args("a step of ops", identity);
  if (args.text("op") == "Map") {
    args.text("fn");
  } else if (holds_function(identity)) {
    is_same_step(identity, identity);  // It throws for one that is malformed.
  } else if (!op_from_spec(identity).implementation().is_deterministic()) {
    args.reject("op", "deterministic");
  }
}

void read_shards(const Args& args, Manifest& manifest) {
  if (std::ssize(args.list("shards")) != manifest.shard_count()) {
    args.reject("shards", fmt::format("a list of {}", manifest.shard_count()));
  }
  for (const Value& entry : args.list("shards")) {
    const int64_t number = std::ssize(manifest.checksums);
    const Args shard(fmt::format("shard {}", number), entry);
    if (shard.text("records") != records_name(number))
      shard.reject("records", records_name(number));
    if (shard.text("index") != index_name(number)) shard.reject("index", index_name(number));
    shard.integer("samples", manifest.samples_in(number), manifest.samples_in(number));
    manifest.checksums.push_back(read_hex(shard, "checksum"));
  }
}

Manifest read(const Value& json) {
  const Args args("the manifest", json);
  if (!args["format"].is_string() || args.text("format") != Manifest::kFormat) {
    throw ConfigError("it is not the manifest of a prepared set");
  }
  Manifest manifest;
  manifest.version = args.integer("version", 1);
  if (manifest.version > Manifest::kUnpackedVersion) {
    fail<ConfigError>("it has version {}; upgrade feedline to read it", manifest.version);
  }
  manifest.stream_version = args.integer("stream_version", 1);
  manifest.samples = args.integer("samples", 1, kMostSamples);
  manifest.fingerprint = read_hex(args, "fingerprint");
  if (args.has("fine_fingerprint")) manifest.fine_fingerprint = read_hex(args, "fine_fingerprint");
  if (args.has("source_versions"))
    manifest.source_versions = read_names(args.list("source_versions"));
  manifest.classes = read_names(args.list("classes"));
  manifest.ignored = args.integer("ignored", 0);
  manifest.columns = read_names(args.list("columns"));
  if (args.has("outline")) manifest.outline = read_outline(args.list("outline"));
  manifest.steps = args.list("ops");
  std::ranges::for_each(manifest.steps, check_step);
  manifest.samples_per_shard = args.integer("samples_per_shard", 1, kMostSamples);
  if (args.has("shards")) read_shards(args, manifest);
  return manifest;
}

// Formats JSON with a line for each key, and for each dict in a list.
std::string lay_out(const Dict& entries) {
  std::vector<std::string> lines;
  for (const auto& [key, value] : entries) {
    std::string text = value.to_json();
    if (text.starts_with("[{")) {
      std::vector<std::string> items;
      for (const Value& item : value.as_list()) items.push_back(item.to_json());
      text = fmt::format("[\n    {}\n  ]", fmt::join(items, ",\n    "));
    }
    lines.push_back(fmt::format("  \"{}\": {}", key, text));
  }
  return fmt::format("{{\n{}\n}}\n", fmt::join(lines, ",\n"));
}

}  // namespace

Manifest Manifest::parse(std::string_view json, const std::string& owner) {
  try {
    return read(Value::parse(json));
  } catch (const Error& error) {
    fail<ConfigError>("{}: {}", owner, error.what());
  }
}

std::string Manifest::to_json() const {
  List shards;
  for (int64_t shard = 0; shard < std::ssize(checksums); ++shard) {
    shards.emplace_back(Dict{{"records", records_name(shard)},
                             {"index", index_name(shard)},
                             {"samples", samples_in(shard)},
                             {"checksum", hex(checksums[shard])}});
  }
  Dict entries{{"format", std::string(kFormat)},
               {"version", version},
               {"stream_version", stream_version},
               {"samples", samples},
               {"fingerprint", hex(fingerprint)},
               {"classes", write_names(classes)},
               {"ignored", ignored},
               {"columns", write_names(columns)},
               {"outline", outline ? write_outline(*outline) : Value()},
               {"ops", steps},
               {"samples_per_shard", samples_per_shard},
               {"shards", shards.empty() ? Value() : shards}};
  if (fine_fingerprint) entries.emplace_back("fine_fingerprint", hex(*fine_fingerprint));
  if (!source_versions.empty())
    entries.emplace_back("source_versions", write_names(source_versions));
  return lay_out(entries);
}

std::string records_name(int64_t shard) { return fmt::format("prepared-{:05}.tfrecord", shard); }
std::string index_name(int64_t shard) { return fmt::format("prepared-{:05}.index", shard); }

}  // namespace feedline
