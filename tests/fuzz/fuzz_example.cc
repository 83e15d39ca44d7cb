// A record is read with features that are declared, and with those that it gives rise to itself.

#include "core/text.h"
#include "require.h"
#include "sources/records/example_reader.h"
#include "sources/records/feature_survey.h"

namespace feedline {
namespace {

void check(const std::vector<Feature>& features, const Array& record) {
  const ExampleReader reader(features);
  const Sample outline = reader.outline();
  const Sample sample = reader.read(record, as_text(record));
  fuzz::require(sample.size() == outline.size(), "a sample has the outline's fields");
  for (const auto& [name, field] : sample) {
    const Field& model = outline[name];
    fuzz::require(field.kind == model.kind && field.ragged == model.ragged &&
                      field.array.dtype() == model.array.dtype(),
                  "a field is of the outline's kind");
    if (field.kind == Kind::kArray && !field.ragged) {
      fuzz::require(field.array.shape() == model.array.shape(), "a fixed shape holds");
    }
    field.array.clone();  // So that the sanitizer sees every byte.
  }
}

}  // namespace
}  // namespace feedline

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace feedline;
  const Array record = Array::from_bytes({reinterpret_cast<const char*>(data), size});
  try {
    FeatureSurvey survey;
    survey.add(as_text(record));
    std::vector<std::string> warnings;
    check(survey.complete({}, warnings), record);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is fine
  }
  try {
    check({{"label", "int64", Shape{2}, 0, "label"},
           {"box", "float32", Shape{-1, 2}, {}, "box"},
           {"image", "bytes", Shape{}, "none", "image"},
           {"names", "text", Shape{-1}, {}, "names"}},
          record);
  } catch (const DataError&) {  // NOLINT(bugprone-empty-catch)
  }
  return 0;
}
