#include "pipeline/pipeline.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/reference/reference.h"
#include "core/fail.h"
#include "ops/filter.h"
#include "ops/map.h"
#include "pipeline/source_identity.h"
#include "plan/plan.h"
#include "sources/stream.h"

namespace feedline {
namespace {

// The headers of two files that have nothing in common. If both cause the same error, the pipeline
// is at fault and not the data.
constexpr std::array<DryRunHeaders, 2> kDryRunHeaders{
    {{{.codec = &kJpegCodec, .size = {6000, 8000}, .channels = 3}, {2, 44100, 441000}},
     {{.size = {9001, 5003}, .channels = 1, .dtype = DType::kUint16}, {1, 16000, 123457}}}};

const Source& checked(const SourcePtr& source) {
  if (!source) throw ConfigError("Loader: the source is null");
  return *source;
}

std::string describe_work(const LazyField& field) {
  return field.chain()         ? describe_plan(*field.chain())
         : field.audio_chain() ? field.audio_chain()->describe()
                               : "";
}

std::string describe_field(const LazyField& field) {
  if (!field.is_pending() && field.padding) return "padded and stacked";
  if (!field.is_pending()) return field.is_stacked() ? "stacked" : "a list";
  if (field.padding) return fmt::format("padded and stacked; {}", describe_work(field));
  if (!field.is_stacked()) {
    return fmt::format("a list, since no step fixes its shape; {}", describe_work(field));
  }
  return fmt::format("stacked, {} {}; {}", fmt::join(field.shape(), "x"), dtype_name(field.dtype()),
                     describe_work(field));
}

}  // namespace

Pipeline::Pipeline(SourcePtr source, std::vector<Op> ops, Side side)
    : source_(std::move(source)),
      ops_(std::move(ops)),
      applied_prefix_(checked(source_)),
      side_(side),
      split_(RemoteSplit::find(applied_prefix_.remaining(ops_))),
      steps_(!split_                 ? applied_prefix_.remaining(ops_)
             : side == Side::kWorker ? split_->for_worker
                                     : split_->for_trainer,
             0, applied_prefix_.step_names()),
      filtered_steps_(steps_through_last_filter(ops_)) {
  if (filtered_steps_ > 0 && as_stream(*source_) == nullptr) {
    throw ConfigError(
        "Filter: it is for streams. Choose among numbered samples with Subset, as in "
        R"(Subset(source, source.column("label") < 10))");
  }
  check();
}

bool Pipeline::is_pure() const {
  return source_->is_pure() &&
         std::ranges::all_of(steps_.ops(), &Operator::is_pure, &Op::implementation);
}

PartialSample Pipeline::read(int64_t index) const {
  return applied_prefix_ ? applied_prefix_.read_stored(index)
                         : PartialSample{make_lazy(source_->read_lazily(index))};
}

PartialSample Pipeline::read(const WorkItem& item) const {
  const UserDataset::Reading reading(item.key);
  return read(item.index);
}

SampleRunner Pipeline::start(PartialSample sample, int64_t index, const DrawKey& key,
                             Backend& backend) const {
  if (applied_prefix_ && sample.steps <= prepared_steps()) {
    return {steps_, {applied_prefix_.complete(std::move(sample), index, backend)}, key};
  }
  sample.steps -= prepared_steps();
  return {steps_, std::move(sample), key};
}

PartialSample Pipeline::take(SampleRunner sample) const {
  return {std::move(sample.fields()), prepared_steps() + sample.steps_done()};
}

void Pipeline::run_until_computable(SampleRunner& sample, size_t end, Backend& backend,
                                    const StepOptions& options) const {
  for (size_t next = sample.steps_done(); next < end; ++next) {
    const std::span<const Op> later = std::span(flat_steps_).subspan(next);
    const auto needs_later_steps = [&](const LazySample::Entry& entry) {
      const auto& [name, field] = entry;
      const bool would_change =
          field.chain() ? field.chain()->awaits_resampling()
                        : field.has_work() && std::ranges::any_of(later, &Operator::crops_audio,
                                                                  &Op::implementation);
      return would_change && !is_map_of(later.front(), name);
    };
    if (later.front().implementation().scope() != Scope::kSample ||
        std::ranges::none_of(sample.fields(), needs_later_steps)) {
      return;
    }
    // It would run on the wrong side, where it has neither its state nor its seeds.
    if (!later.front().implementation().is_pure()) {
      fail<Error>(
          "On: a sample cannot enter or leave Processes() at {}, while a later step still decides "
          "how its file is decoded; put the decoding and that step in one On too",
          later.front().implementation().describe());
    }
    sample.run_to(next + 1, backend, options);
  }
}

LazySample Pipeline::apply(Sample sample, const DrawKey& key, Backend& backend) const {
  return std::move(SampleRunner(steps_, {make_lazy(std::move(sample))}, key).run(backend).fields());
}

void Pipeline::check_fields(const LazySample& sample) {
  if (sample.find("index") == nullptr) return;
  throw DataError("Loader: a sample has a field \"index\", a name that batches use; rename it");
}

std::optional<LazySample> Pipeline::dry_run(const DryRunHeaders& assumed_headers) const {
  std::optional<Sample> outline = applied_prefix_ ? std::nullopt : source_->outline();
  if (!outline && !applied_prefix_) return std::nullopt;
  reference::ReferenceBackend unused;
  try {
    SampleRunner sample(steps_, {outline ? make_lazy(std::move(*outline))
                                         : applied_prefix_.dry_run(assumed_headers, unused)});
    check_fields(sample.run(unused, {&assumed_headers}).fields());
    return std::move(sample.fields());
  } catch (const EndOfDryRun&) {
    return std::nullopt;
  }
}

void Pipeline::check() {
  std::vector<std::string> errors;
  for (const DryRunHeaders& assumed_headers : kDryRunHeaders) {
    try {
      auto result = dry_run(assumed_headers);
      if (!dry_run_result_) dry_run_result_ = std::move(result);
    } catch (const DataError& error) {
      errors.emplace_back(error.what());
    }
  }
  if (errors.size() == 2 && errors[0] == errors[1]) throw ConfigError(errors[0]);
}

Value Pipeline::field_names() const {
  if (!dry_run_result_) return {};
  List names;
  for (const auto& [name, field] : *dry_run_result_) names.emplace_back(name);
  names.emplace_back("index");
  return names;
}

std::string Pipeline::explain() const {
  std::string text =
      applied_prefix_ ? fmt::format("prepared: {}\n", fmt::join(applied_prefix_.step_names(), ", "))
                      : "";
  text += "operators:\n";
  for (const Op& op : steps_.ops()) text += fmt::format("  {}\n", op.implementation().describe());
  if (split_)
    text +=
        fmt::format("the first {} steps: on {}'s workers\n", split_->steps, split_->place->name());
  if (!dry_run_result_)
    return text + "fields: planned for each sample, as they depend on the data\n";
  text += "fields:\n";
  for (const auto& [name, field] : *dry_run_result_) {
    text += fmt::format("  {}: {}\n", name, describe_field(field));
  }
  return text;
}

}  // namespace feedline
