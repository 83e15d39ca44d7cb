#include "pipeline/source_identity.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "core/args.h"
#include "core/hash.h"
#include "core/threads/interrupt.h"
#include "io/remote_storage.h"
#include "plan/stored_field.h"
#include "sources/arrays.h"
#include "sources/composite.h"
#include "sources/mix.h"

namespace feedline {
namespace {

using Visibility = UserDataset::Visibility;

std::string spec_or_nothing(const Source& source) {
  try {
    return literal(with_url_versions(source.spec()));
  } catch (const ConfigError&) {
    return "";
  }
}

bool is_arrays_in_memory(const Source& leaf) { return is_arrays(leaf) && !leaf.reads_storage(); }

bool is_visible(const UserDataset* dataset) {
  return dataset != nullptr && dataset->facts().visibility == Visibility::kStamps;
}

uint64_t digest_of_ends(const Source& leaf) {
  uint64_t digest = 0;
  for (const int64_t index : {int64_t{0}, leaf.size() - 1}) {
    try {
      digest = mix_bits(digest) + digest_of(leaf.read(index));
    } catch (const DataError&) {  // NOLINT(bugprone-empty-catch): its batch reports it
    }
  }
  return digest;
}

uint64_t identity_of_leaf(const Source& leaf) {
  const UserDataset* dataset = as_user_dataset(leaf);
  const uint64_t identity =
      hash(dataset != nullptr ? dataset->facts().version : spec_or_nothing(leaf));
  const bool is_on_trust = dataset != nullptr ? !is_visible(dataset) : !has_stamps(leaf);
  return is_on_trust && leaf.size() > 0 ? identity ^ digest_of_ends(leaf) : identity;
}

thread_local const DrawKey* key_being_read = nullptr;

}  // namespace

UserDataset::Reading::Reading(const DrawKey& key) : outer_(std::exchange(key_being_read, &key)) {}

UserDataset::Reading::~Reading() { key_being_read = outer_; }

std::optional<uint64_t> UserDataset::seed() {
  const DrawKey* key = key_being_read;
  if (key == nullptr) return std::nullopt;
  return Random(key->seed, hash("dataset"), key->epoch, key->position).bits();
}

std::vector<const Source*> leaves_of(const Source& source) {
  const auto* composite = dynamic_cast<const CompositeSource*>(&source);
  const MixedSources* mixed = mixed_sources(source);
  if (composite == nullptr && mixed == nullptr) return {&source};
  std::vector<const Source*> leaves;
  for (const SourcePtr& part : mixed != nullptr ? std::span(mixed->sources) : composite->parts()) {
    std::ranges::copy(leaves_of(*part), std::back_inserter(leaves));
  }
  return leaves;
}

std::pair<const Source*, int64_t> locate_leaf(const Source& source, int64_t index) {
  const Source* leaf = &source;
  while (const auto* composite = dynamic_cast<const CompositeSource*>(leaf)) {
    std::tie(leaf, index) = composite->locate(index);
  }
  return {leaf, index};
}

const UserDataset* as_user_dataset(const Source& leaf) {
  return dynamic_cast<const UserDataset*>(&leaf);
}

std::string why_impure(const Source& source) {
  for (const Source* leaf : leaves_of(source)) {
    const UserDataset* dataset = as_user_dataset(*leaf);
    // A dataset that is given a transform after it was opened stops giving stamps.
    const bool has_changed = is_visible(dataset) && leaf->size() > 0 && !leaf->stamp(0);
    if (leaf->is_pure() && !has_changed) continue;
    if (dataset == nullptr)
      return "the source is not pure, so it may give another sample each time";
    return fmt::format(
        "the dataset {} runs code that is not declared pure, so it may give another sample each "
        "time; move its transform to ops, or if it never draws, pass "
        "PythonDataset(dataset, pure=True)",
        dataset->facts().type_name);
  }
  return "";
}

std::string why_unversioned(const Source& source, Visibility enough) {
  for (const Source* leaf : leaves_of(source)) {
    const UserDataset* dataset = as_user_dataset(*leaf);
    if (dataset == nullptr || !leaf->is_pure()) continue;
    const UserDataset::Facts& facts = dataset->facts();
    if (!facts.version.empty() || facts.visibility <= enough) continue;
    return fmt::format(
        "a change to the dataset {} would go unnoticed; pass PythonDataset(dataset, pure=True, "
        "version=...), and change the version whenever its code or its data does",
        facts.type_name);
  }
  return "";
}

bool is_mutable(const Source& leaf) {
  const UserDataset* dataset = as_user_dataset(leaf);
  return dataset != nullptr ? dataset->facts().has_visible_data : is_arrays_in_memory(leaf);
}

bool has_stamps(const Source& leaf) {
  if (const UserDataset* dataset = as_user_dataset(leaf)) {
    return is_visible(dataset) || !dataset->facts().version.empty();
  }
  if (is_arrays_in_memory(leaf)) return true;
  return !spec_or_nothing(leaf).empty() && (leaf.size() == 0 || leaf.stamp(0));
}

std::optional<uint64_t> stamp_of(const Source& source, int64_t index) {
  const auto [leaf, within] = locate_leaf(source, index);
  return is_arrays_in_memory(*leaf) ? digest_of(leaf->read(within)) : leaf->stamp(within);
}

uint64_t digest_of(Sample sample) {
  LazySample lazy_sample;
  for (auto& [name, field] : sample) lazy_sample.set(name, {.field = std::move(field)});
  Packer packer;
  pack_fields(lazy_sample, packer);
  uint64_t digest = 0;
  packer.for_each_piece(
      [&](int64_t /*offset*/, std::string_view bytes) { digest = hash(bytes, digest); });
  return digest;
}

uint64_t identity_of(const Source& source) {
  // The fingerprint is left out where it can be, so that a source whose files have changed
  // replaces its old cache on the disk.
  const std::string spec = spec_or_nothing(source);
  uint64_t identity = hash(spec, source.size());
  if (spec.empty()) {
    identity = mix_bits(identity + source.fingerprint()) + source.fine_fingerprint().value_or(0);
  }
  for (const Source* leaf : leaves_of(source)) {
    if (leaf->is_pure()) identity = mix_bits(identity) + identity_of_leaf(*leaf);
  }
  return identity;
}

uint64_t version_of(const Source& source) {
  constexpr int64_t kStamps = 16;
  const int64_t count = std::min(kStamps, source.size());
  std::vector<int64_t> stamps(count);
  for (int64_t part = 0; part < count; ++part) {
    stamps[part] = static_cast<int64_t>(source.stamp(source.size() / count * part).value_or(0));
  }
  return hash(stamps, source.fingerprint());
}

uint64_t digest_of_mutable_samples(const Source& source) {
  std::vector<const Source*> leaves = leaves_of(source);
  std::erase_if(leaves, [](const Source* leaf) { return !is_mutable(*leaf); });
  std::ranges::sort(leaves);
  uint64_t digest = 0;
  for (int64_t index = 0; !leaves.empty() && index < source.size(); ++index) {
    check_interrupt();
    const auto [leaf, within] = locate_leaf(source, index);
    if (!std::ranges::binary_search(leaves, leaf)) continue;
    const std::optional<uint64_t> stamp = stamp_of(*leaf, within);
    if (!stamp) return std::random_device()();  // Nothing is known, so it equals no other.
    digest = mix_bits(digest) + *stamp;
  }
  return digest;
}

}  // namespace feedline
