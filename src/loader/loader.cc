#include "feedline/loader.h"

#include "core/fail.h"
#include "loader/engine.h"
#include "loader/spec.h"

namespace feedline {
namespace {

template <typename Poller>
std::optional<Batch> until_ready(const Engine& engine, Poller poll) {
  const Clock::time_point start = Clock::now();
  while (true) {
    Engine::Poll result = poll();
    if (!result.ready) {
      const std::optional<double> timeout = engine.timeout();
      if (!timeout || Clock::now() - start < std::chrono::duration<double>(*timeout)) continue;
      fail<Error>("Loader: no batch within the timeout of {} s: {}", *timeout,
                  engine.describe_stall());
    }
    if (!result.batch) return std::nullopt;
    for (const auto& [name, field] : *result.batch) {
      if (field.gpu) field.gpu->use_on(nullptr);
    }
    return std::move(result.batch);
  }
}

}  // namespace

Loader::Iterator::Iterator(std::shared_ptr<Engine> engine)
    : engine_(std::move(engine)),
      pass_(std::make_shared<IteratorHandle>(engine_->begin_iteration())) {}

std::optional<Batch> Loader::Iterator::next() {
  return until_ready(*engine_, [&] { return engine_->poll_next(*pass_); });
}

Batch& Loader::Iterator::operator*() {
  if (!current_) throw Error("Loader: the iterator is not at a batch");
  return *current_;
}

Loader::Iterator& Loader::Iterator::operator++() {
  current_.reset();
  current_ = next();
  return *this;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the public signature
Loader::Loader(SourcePtr source, std::vector<Op> ops, Settings settings)
    : engine_(std::make_shared<Engine>(source, std::move(ops), std::move(settings))) {
  if (engine_->pipeline().split())
    throw ConfigError("Loader: Ray needs the Python package; remove its On");
}

Loader Loader::from_spec(const Value& spec) {
  LoaderSpec parts = read_spec(spec);
  return {std::move(parts.source), std::move(parts.ops), read_settings(parts.settings)};
}

Loader::Iterator Loader::iterate() { return Iterator(engine_); }

Loader::Iterator Loader::begin() {
  Iterator iterator = iterate();
  ++iterator;
  return iterator;
}

std::optional<Batch> Loader::peek() {
  return until_ready(*engine_, [&] { return engine_->poll_peek(); });
}

int64_t Loader::size() const { return engine_->steps_per_epoch(); }
int64_t Loader::epoch() const { return engine_->epoch(); }
int64_t Loader::seed() const { return engine_->seed(); }
void Loader::set_epoch(int64_t epoch) { engine_->set_epoch(epoch); }
Value Loader::state_dict() const { return engine_->state(std::current_exception() != nullptr); }
void Loader::load_state_dict(const Value& state) { engine_->restore(state); }
Value Loader::spec() const { return engine_->spec(); }
std::string Loader::explain() const { return engine_->explain(); }
Value Loader::stats() const { return engine_->statistics(); }

std::vector<std::string> Loader::warnings() const { return engine_->problems(); }
std::vector<DataError> Loader::errors() const { return engine_->bad_samples(); }
void Loader::close() { engine_->close(); }

}  // namespace feedline
