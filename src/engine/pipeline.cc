#include "engine/pipeline.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/reference/reference.h"
#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/detection/points.h"
#include "plan/plan.h"

namespace feedline {
namespace {

// Two files that have nothing in common. An error that both cause alike is not the data's fault.
constexpr std::array<Rehearsal, 2> kRehearsals{
    {{{.codec = &kJpegCodec, .size = {6000, 8000}, .channels = 3}, {2, 44100, 441000}},
     {{.size = {9001, 5003}, .channels = 1, .dtype = DType::kUint16}, {1, 16000, 123457}}}};

const Source& checked(const SourcePtr& source) {
  if (!source) throw ConfigError("Loader: the source is null");
  return *source;
}

std::string describe_work(const Draft& draft) {
  return draft.chain ? describe_plan(*draft.chain) : draft.sound ? draft.sound->describe() : "";
}

std::string describe_field(const Draft& draft) {
  if (!draft.is_pending() && draft.padding) return "padded and stacked";
  if (!draft.is_pending()) return draft.is_stacked() ? "stacked" : "a list";
  if (draft.padding) return fmt::format("padded and stacked; {}", describe_work(draft));
  if (!draft.is_stacked()) {
    return fmt::format("a list, since no step fixes its shape; {}", describe_work(draft));
  }
  return fmt::format("stacked, {} {}; {}", fmt::join(draft.shape(), "x"), dtype_name(draft.dtype()),
                     describe_work(draft));
}

}  // namespace

Pipeline::Pipeline(SourcePtr source, std::vector<Op> ops, Side side)
    : source_(std::move(source)),
      ops_(std::move(ops)),
      head_start_(checked(source_)),
      side_(side),
      cut_(RayCut::find(head_start_.remaining(ops_))),
      steps_(!cut_                   ? head_start_.remaining(ops_)
             : side == Side::kWorker ? cut_->for_worker
                                     : cut_->for_trainer,
             0, head_start_.step_names()) {
  check();
}

bool Pipeline::is_pure() const {
  return source_->is_pure() &&
         std::ranges::all_of(ops_left(), &Operator::is_pure, &Op::implementation);
}

HalfMade Pipeline::fetch(int64_t index) const {
  return head_start_ ? head_start_.read_stored(index)
                     : HalfMade{begin(source_->read_lazily(index))};
}

HalfMade Pipeline::take_up(HalfMade fetched, int64_t index, Backend& backend) const {
  if (head_start_ && fetched.steps <= prepared_steps()) {
    return {head_start_.complete(std::move(fetched), index, backend), 0};
  }
  fetched.steps -= prepared_steps();
  return fetched;
}

DraftSample Pipeline::draft(Sample sample, const DrawKey& key, Backend& backend) const {
  DraftSample drafts = begin(std::move(sample));
  for (size_t leg = 0; leg < legs().size(); ++leg) apply_leg(leg, drafts, {key, backend});
  check_fields(drafts);
  return drafts;
}

DraftSample Pipeline::begin(Sample sample) {
  DraftSample drafts;
  drafts.reserve(sample.size());
  for (auto& [name, field] : sample) {
    const bool uniform = field.uniform;
    Draft draft{.field = std::move(field), .fixed_size = uniform};
    recognize_audio(name, draft);
    drafts.set(name, std::move(draft));
  }
  list_box_fields(drafts);
  return drafts;
}

void Pipeline::apply_leg(size_t leg, DraftSample& sample, const Context& context,
                         size_t steps_done) const {
  const size_t begin = legs()[leg].begin;
  const size_t end = std::clamp(last_step(), begin, legs()[leg].end);
  try {
    steps_.apply(sample, context, {std::clamp(steps_done, begin, end), end});
  } catch (const ConfigError& error) {
    // The rehearsal could not foresee it, so it may be this sample alone that has other fields.
    throw DataError(error.what());
  }
}

void Pipeline::check_fields(const DraftSample& sample) {
  if (sample.find("index") == nullptr) return;
  throw DataError("Loader: a sample has a field \"index\", a name that batches use; rename it");
}

void Pipeline::finish(Batch& batch, const DrawKey& key, Backend& backend) const {
  steps_.apply_to_batch(batch, {key, backend});
}

std::optional<DraftSample> Pipeline::rehearse(const Rehearsal& rehearsal) const {
  std::optional<Sample> outline = head_start_ ? std::nullopt : source_->outline();
  if (!outline && !head_start_) return std::nullopt;
  reference::ReferenceBackend unused;
  try {
    DraftSample drafts =
        outline ? begin(std::move(*outline)) : head_start_.rehearse(rehearsal, unused);
    steps_.apply(drafts, {DrawKey(), unused, &rehearsal});
    check_fields(drafts);
    return drafts;
  } catch (const EndOfRehearsal&) {
    return std::nullopt;
  }
}

void Pipeline::check() {
  std::vector<std::string> complaints;
  for (const Rehearsal& rehearsal : kRehearsals) {
    try {
      auto drafts = rehearse(rehearsal);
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
  std::string text =
      head_start_ ? fmt::format("prepared: {}\n", fmt::join(head_start_.step_names(), ", ")) : "";
  text += "operators:\n";
  for (const Op& op : steps_.ops()) text += fmt::format("  {}\n", op.implementation().describe());
  if (cut_) text += fmt::format("the first {} steps: on Ray's workers\n", cut_->steps);
  if (!foreseen_) return text + "fields: planned for each sample, as they depend on the data\n";
  text += "fields:\n";
  for (const auto& [name, draft] : *foreseen_) {
    text += fmt::format("  {}: {}\n", name, describe_field(draft));
  }
  return text;
}

}  // namespace feedline
