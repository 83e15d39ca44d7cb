#include "prepare/stamps.h"

#include "core/hash.h"
#include "support.h"

namespace feedline::test {
namespace {

/// A source whose samples name no file, and have no stamps of their own.
class SourceWithSpec final : public Source {
 public:
  explicit SourceWithSpec(Value spec) : spec_(std::move(spec)) {}

  int64_t size() const override { return 1; }
  Sample read(int64_t /*index*/) const override { return {}; }
  Value spec() const override { return spec_; }

 private:
  Value spec_;
};

TEST(Stamps, OnlyAFoldersCaptionsNeedTheSourcesOwnStamp) {
  const Value records = Value::parse(R"({"type": "TFRecord", "fields": {"captions": "text"}})");
  EXPECT_EQ(Stamps(SourceWithSpec(records)).of(0), hash(records.to_json()));
  const Value folder = Value::parse(R"({"type": "ImageFolder", "root": "a", "captions": true})");
  EXPECT_EQ(Stamps(SourceWithSpec(folder)).of(0), 0U);
}

}  // namespace
}  // namespace feedline::test
