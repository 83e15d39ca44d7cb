// Adds a source in this one file. Python's source classes and stored specs both open a source
// through `source_from_spec`, so a registration is all that the C++ side needs.

#include "feedline/feedline.h"
#include "sources/registry.h"
#include "support.h"

namespace feedline::test {
namespace {

/// Sample i has the field "square", which is i * i.
class Squares final : public Source {
 public:
  explicit Squares(int64_t count) : count_(count) {}

  int64_t size() const override { return count_; }

  Sample read(int64_t index) const override {
    return {{"square", {Kind::kArray, Array::scalar(index * index)}}};
  }

  Value spec() const override { return Dict{{"type", "Squares"}, {"count", count_}}; }

 private:
  int64_t count_;
};

SourcePtr squares_from_spec(const Args& spec) {
  spec.allow({"type", "count"});
  return std::make_shared<Squares>(spec.integer("count", 1));
}

const SourceRegistration kRegistration("Squares", squares_from_spec);

std::vector<int64_t> squares_of(Loader loader) {
  std::vector<int64_t> squares;
  for (Batch& batch : loader) squares.push_back(*batch["square"].array.data<int64_t>());
  return squares;
}

TEST(ToySource, ALoaderOverItSurvivesItsSpec) {
  const SourcePtr source = source_from_spec(Dict{{"type", "Squares"}, {"count", 4}});
  const Loader loader(source, {}, {.batch_size = 1, .threads = 1});
  EXPECT_EQ(squares_of(Loader::from_spec(Value::parse(loader.spec().to_json()))),
            (std::vector<int64_t>{0, 1, 4, 9}));
}

TEST(ToySource, OtherSourcesOpenItFromTheirSpecs) {
  const SourcePtr source = source_from_spec(Value::parse(
      R"({"type": "Subset", "source": {"type": "Squares", "count": 9}, "indices": [8, 2]})"));
  EXPECT_EQ(squares_of(Loader(source, {}, {.batch_size = 1, .threads = 1})),
            (std::vector<int64_t>{64, 4}));
}

}  // namespace
}  // namespace feedline::test
