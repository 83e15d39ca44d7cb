#include "pipeline/pipeline.h"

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
constexpr std::array<DryRunHeaders, 2> kDryRunHeaders{
    {{{.codec = &kJpegCodec, .size = {6000, 8000}, .channels = 3}, {2, 44100, 441000}},
     {{.size = {9001, 5003}, .channels = 1, .dtype = DType::kUint16}, {1, 16000, 123457}}}};

const Source& checked(const SourcePtr& source) {
  if (!source) throw ConfigError("Loader: the source is null");
  return *source;
}

std::string describe_work(const LazyField& lazy) {
  return lazy.chain()         ? describe_plan(*lazy.chain())
         : lazy.audio_chain() ? lazy.audio_chain()->describe()
                              : "";
}

std::string describe_field(const LazyField& lazy) {
  if (!lazy.is_pending() && lazy.padding) return "padded and stacked";
  if (!lazy.is_pending()) return lazy.is_stacked() ? "stacked" : "a list";
  if (lazy.padding) return fmt::format("padded and stacked; {}", describe_work(lazy));
  if (!lazy.is_stacked()) {
    return fmt::format("a list, since no step fixes its shape; {}", describe_work(lazy));
  }
  return fmt::format("stacked, {} {}; {}", fmt::join(lazy.shape(), "x"), dtype_name(lazy.dtype()),
                     describe_work(lazy));
}

}  // namespace

Pipeline::Pipeline(SourcePtr source, std::vector<Op> ops, Side side)
    : source_(std::move(source)),
      ops_(std::move(ops)),
      applied_prefix_(checked(source_)),
      side_(side),
      cut_(RayCut::find(applied_prefix_.remaining(ops_))),
      steps_(!cut_                   ? applied_prefix_.remaining(ops_)
             : side == Side::kWorker ? cut_->for_worker
                                     : cut_->for_trainer,
             0, applied_prefix_.step_names()) {
  check();
}

bool Pipeline::is_pure() const {
  return source_->is_pure() &&
         std::ranges::all_of(ops_left(), &Operator::is_pure, &Op::implementation);
}

PartialSample Pipeline::fetch(int64_t index) const {
  return applied_prefix_ ? applied_prefix_.read_stored(index)
                         : PartialSample{begin(source_->read_lazily(index))};
}

PartialSample Pipeline::take_up(PartialSample fetched, int64_t index, Backend& backend) const {
  if (applied_prefix_ && fetched.steps <= prepared_steps()) {
    return {applied_prefix_.complete(std::move(fetched), index, backend), 0};
  }
  fetched.steps -= prepared_steps();
  return fetched;
}

LazySample Pipeline::lazy(Sample sample, const DrawKey& key, Backend& backend) const {
  LazySample lazy_sample = begin(std::move(sample));
  for (size_t segment = 0; segment < segments().size(); ++segment)
    apply_segment(segment, lazy_sample, {key, backend});
  check_fields(lazy_sample);
  return lazy_sample;
}

LazySample Pipeline::begin(Sample sample) {
  LazySample lazy_sample;
  lazy_sample.reserve(sample.size());
  for (auto& [name, field] : sample) {
    const bool uniform = field.uniform;
    LazyField lazy{.field = std::move(field), .fixed_size = uniform};
    recognize_audio(name, lazy);
    lazy_sample.set(name, std::move(lazy));
  }
  list_box_fields(lazy_sample);
  return lazy_sample;
}

void Pipeline::apply_segment(size_t segment, LazySample& sample, const Context& context,
                             size_t steps_done) const {
  const size_t begin = segments()[segment].begin;
  const size_t end = std::clamp(last_step(), begin, segments()[segment].end);
  try {
    steps_.apply(sample, context, {std::clamp(steps_done, begin, end), end});
  } catch (const ConfigError& error) {
    // The dry run could not foresee it, so it may be this sample alone that has other fields.
    throw DataError(error.what());
  }
}

void Pipeline::check_fields(const LazySample& sample) {
  if (sample.find("index") == nullptr) return;
  throw DataError("Loader: a sample has a field \"index\", a name that batches use; rename it");
}

void Pipeline::finish(Batch& batch, const DrawKey& key, Backend& backend) const {
  steps_.apply_to_batch(batch, {key, backend});
}

std::optional<LazySample> Pipeline::dry_run(const DryRunHeaders& assumed_headers) const {
  std::optional<Sample> outline = applied_prefix_ ? std::nullopt : source_->outline();
  if (!outline && !applied_prefix_) return std::nullopt;
  reference::ReferenceBackend unused;
  try {
    LazySample lazy_sample =
        outline ? begin(std::move(*outline)) : applied_prefix_.dry_run(assumed_headers, unused);
    steps_.apply(lazy_sample, {DrawKey(), unused, &assumed_headers});
    check_fields(lazy_sample);
    return lazy_sample;
  } catch (const EndOfDryRun&) {
    return std::nullopt;
  }
}

void Pipeline::check() {
  std::vector<std::string> complaints;
  for (const DryRunHeaders& assumed_headers : kDryRunHeaders) {
    try {
      auto lazy_sample = dry_run(assumed_headers);
      if (!foreseen_) foreseen_ = std::move(lazy_sample);
    } catch (const DataError& error) {
      complaints.emplace_back(error.what());
    }
  }
  if (complaints.size() == 2 && complaints[0] == complaints[1]) throw ConfigError(complaints[0]);
}

Value Pipeline::field_names() const {
  if (!foreseen_) return {};
  List names;
  for (const auto& [name, lazy] : *foreseen_) names.emplace_back(name);
  names.emplace_back("index");
  return names;
}

std::string Pipeline::explain() const {
  std::string text =
      applied_prefix_ ? fmt::format("prepared: {}\n", fmt::join(applied_prefix_.step_names(), ", "))
                      : "";
  text += "operators:\n";
  for (const Op& op : steps_.ops()) text += fmt::format("  {}\n", op.implementation().describe());
  if (cut_) text += fmt::format("the first {} steps: on Ray's workers\n", cut_->steps);
  if (!foreseen_) return text + "fields: planned for each sample, as they depend on the data\n";
  text += "fields:\n";
  for (const auto& [name, lazy] : *foreseen_) {
    text += fmt::format("  {}: {}\n", name, describe_field(lazy));
  }
  return text;
}

}  // namespace feedline
