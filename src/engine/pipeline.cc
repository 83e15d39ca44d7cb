#include "engine/pipeline.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/reference/reference.h"
#include "core/fail.h"
#include "ops/detection/points.h"
#include "plan/plan.h"

namespace feedline {
namespace {

// Two images that have nothing in common. An error that both cause alike is not the data's fault.
constexpr std::array<ImageHeader, 2> kRehearsalImages{
    {{.codec = &kJpegCodec, .size = {6000, 8000}, .channels = 3},
     {.size = {9001, 5003}, .channels = 1, .dtype = DType::kUint16}}};

std::string describe_field(const Draft& draft) {
  if (!draft.chain && draft.padding) return "padded and stacked";
  if (!draft.chain) return draft.is_stacked() ? "stacked" : "a list";
  const Chain& chain = *draft.chain;
  if (draft.padding) return fmt::format("padded and stacked; {}", describe_plan(chain));
  if (!draft.is_stacked()) {
    return fmt::format("a list, since no step fixes its shape; {}", describe_plan(chain));
  }
  return fmt::format("stacked, {} {}; {}", fmt::join(chain.shape(), "x"),
                     dtype_name(chain.type().dtype), describe_plan(chain));
}

}  // namespace

Pipeline::Pipeline(SourcePtr source, std::vector<Op> ops, int64_t seed)
    : source_(std::move(source)), steps_(std::move(ops)), seed_(seed) {
  if (!source_) throw ConfigError("Loader: the source is null");
  check();
}

DraftSample Pipeline::draft(Sample sample, Cursor place, Backend& backend) const {
  try {
    return apply(std::move(sample), place, backend, nullptr);
  } catch (const ConfigError& error) {
    // The rehearsal could not foresee it, so it may be this sample alone that has other fields.
    throw DataError(error.what());
  }
}

void Pipeline::finish(Batch& batch, Cursor place, Backend& backend) const {
  steps_.apply_to_batch(batch, {key_at(place), backend});
}

DrawKey Pipeline::key_at(Cursor place) const {
  return {static_cast<uint64_t>(seed_), static_cast<uint64_t>(place.epoch),
          static_cast<uint64_t>(place.position)};
}

DraftSample Pipeline::apply(Sample sample, Cursor place, Backend& backend,
                            const ImageHeader* rehearsal) const {
  DraftSample drafts;
  drafts.reserve(sample.size());
  for (auto& [name, field] : sample) {
    const bool uniform = field.uniform;
    drafts.set(name, {.field = std::move(field), .fixed_size = uniform});
  }
  list_box_fields(drafts);
  steps_.apply(drafts, {key_at(place), backend, rehearsal});
  if (drafts.find("index") != nullptr) {
    throw ConfigError("Loader: a sample has a field \"index\", a name that batches use; rename it");
  }
  return drafts;
}

std::optional<DraftSample> Pipeline::rehearse(const ImageHeader& header) const {
  std::optional<Sample> outline = source_->outline();
  if (!outline) return std::nullopt;
  reference::ReferenceBackend unused;
  try {
    return apply(std::move(*outline), {}, unused, &header);
  } catch (const EndOfRehearsal&) {
    return std::nullopt;
  }
}

void Pipeline::check() {
  std::vector<std::string> complaints;
  for (const ImageHeader& header : kRehearsalImages) {
    try {
      auto drafts = rehearse(header);
      if (!foreseen_) foreseen_ = std::move(drafts);
    } catch (const DataError& error) {
      complaints.emplace_back(error.what());
    }
  }
  if (complaints.size() == 2 && complaints[0] == complaints[1]) throw ConfigError(complaints[0]);
}

Value Pipeline::field_names() const {
  if (!foreseen_) return {};
  List names;
  for (const auto& [name, draft] : *foreseen_) names.emplace_back(name);
  names.emplace_back("index");
  return names;
}

std::string Pipeline::explain() const {
  std::string text = "operators:\n";
  for (const Op& op : ops()) text += fmt::format("  {}\n", op.implementation().describe());
  if (!foreseen_) return text + "fields: planned for each sample, as they depend on the data\n";
  text += "fields:\n";
  for (const auto& [name, draft] : *foreseen_) {
    text += fmt::format("  {}: {}\n", name, describe_field(draft));
  }
  return text;
}

}  // namespace feedline
