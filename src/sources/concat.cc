#include "sources/concat.h"

#include <algorithm>

#include "core/hash.h"
#include "sources/arrays.h"
#include "sources/mix.h"
#include "sources/registry.h"

namespace feedline {
namespace {

SourcePtr concat_from_spec(const Args& spec) {
  spec.allow({"type", "sources"});
  return concat(Concat::open_all(spec.list("sources")));
}

const SourceRegistration kRegistration("Concat", concat_from_spec);

}  // namespace

Concat::Concat(std::vector<SourcePtr> sources, MergedFields fields)
    : sources_(std::move(sources)), fields_(std::move(fields)) {
  for (const SourcePtr& source : sources_) starts_.push_back(starts_.back() + source->size());
}

Sample Concat::read(int64_t index) const {
  const auto [source, local] = locate(index);
  return fields_.conform(source->read(local));
}

Sample Concat::read_lazily(int64_t index) const {
  const auto [source, local] = locate(index);
  return fields_.conform(source->read_lazily(local));
}

std::string Concat::name(int64_t index) const {
  const auto [source, local] = locate(index);
  return source->name(local);
}

Value Concat::cell(std::string_view column, int64_t index) const {
  const auto [source, local] = locate(index);
  return source->cell(column, local);
}

uint64_t Concat::fingerprint() const { return fingerprint_of(sources_); }

std::optional<uint64_t> Concat::stamp(int64_t index) const {
  const auto [source, local] = locate(index);
  return source->stamp(local);
}

bool Concat::reads_storage() const {
  return std::ranges::any_of(sources_, &Source::reads_storage) && is_thread_safe(*this);
}

int64_t Concat::ignored() const {
  int64_t total = 0;
  for (const SourcePtr& source : sources_) total += source->ignored();
  return total;
}

std::pair<const Source*, int64_t> Concat::locate(int64_t index) const {
  const auto part = std::ranges::upper_bound(starts_, index) - starts_.begin() - 1;
  return {sources_[part].get(), index - starts_[part]};
}

List Concat::specs_of(std::span<const SourcePtr> sources) {
  List specs;
  for (const SourcePtr& source : sources) specs.push_back(source->spec());
  return specs;
}

std::vector<SourcePtr> Concat::open_all(const List& specs) {
  std::vector<SourcePtr> sources;
  for (const Value& spec : specs) sources.push_back(source_from_spec(spec));
  return sources;
}

std::vector<std::string> Concat::warnings_of(std::span<const SourcePtr> sources) {
  std::vector<std::string> all;
  for (const SourcePtr& source : sources) {
    std::ranges::move(source->warnings(), std::back_inserter(all));
  }
  return all;
}

uint64_t Concat::fingerprint_of(std::span<const SourcePtr> sources) {
  std::vector<int64_t> parts;
  parts.reserve(sources.size());
  for (const SourcePtr& source : sources) {
    parts.push_back(static_cast<int64_t>(source->fingerprint()));
  }
  return hash(parts);
}

// Arrays in memory do not wait for storage, but any thread may read them. A user's source may not
// be thread-safe.
bool Concat::is_thread_safe(const Source& source) {
  const auto* composite = dynamic_cast<const CompositeSource*>(&source);
  if (composite == nullptr) return source.reads_storage() || is_arrays(source);
  return std::ranges::all_of(composite->parts(),
                             [](const SourcePtr& part) { return is_thread_safe(*part); });
}

SourcePtr concat(std::vector<SourcePtr> sources) {
  MergedFields fields("Concat", sources);
  for (const SourcePtr& source : sources) require_numbered("Concat", *source);
  return std::make_shared<Concat>(std::move(sources), std::move(fields));
}

}  // namespace feedline
