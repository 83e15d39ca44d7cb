#include "feedline/prepare.h"

#include "core/text.h"
#include "feedline/loader.h"
#include "io/file.h"
#include "ops/prefix.h"
#include "prepare/field_record.h"
#include "support.h"

namespace feedline::test {
namespace {

std::vector<uint8_t> images_of(const SourcePtr& source, const std::vector<Op>& ops) {
  std::vector<uint8_t> all;
  Loader loader(source, ops, {.batch_size = 4, .shuffle = true, .seed = 0});
  for (Batch& batch : loader)
    std::ranges::copy(batch["image"].array.bytes(), std::back_inserter(all));
  return all;
}

TEST(Prepare, GivesTheSameBytesAndReportsProgress) {
  Dice dice(0);
  const Array rows = random_image(dice, {40 * 6, 5}, 3);
  const SourcePtr source = arrays({{"image", Array(DType::kUint8, {40, 6, 5, 3}, rows.memory())}});
  const std::vector<Op> ops{Op("Pad", {{"padding", 2}}), Op("RandomCrop", {{"size", 7}})};
  const TemporaryFolder folder;
  std::vector<int64_t> reports;
  prepare(source, ops, folder.path(), {.on_progress = [&](int64_t n) { reports.push_back(n); }});

  EXPECT_TRUE(std::ranges::is_sorted(reports));
  EXPECT_EQ(reports.back(), 40);
  EXPECT_EQ(images_of(prepared(folder.path()), ops), images_of(source, ops));
  EXPECT_EQ(images_of(prepared(folder.path()), {ops[1]}), images_of(source, ops));
}

TEST(Prepare, UnpackedJpegsGiveTheSameBytes) {
  Dice dice(0);
  const TemporaryFolder photos;
  for (int i = 0; i < 24; ++i) {
    const Array image = random_image(dice, {dice.between(40, 150), dice.between(40, 150)}, 3);
    photos.write(std::to_string(i) + ".jpg", jpeg::encode(image, random_jpeg_options(dice)));
  }
  const SourcePtr source = image_folder(photos.path(), {.labeled = false});
  for (const bool dct_scaling : {false, true}) {
    const std::vector<Op> ops{Op("DecodeImage", {{"dct_scaling", dct_scaling}}),
                              Op("RandomResizedCrop", {{"size", 9}})};
    const TemporaryFolder folder;
    const SourcePtr set = prepare(source, ops, folder.path());
    const Array manifest = read_file(folder.path() + "/manifest.json");
    EXPECT_EQ(Value::parse(as_text(manifest))["version"].as_int(), 2);
    EXPECT_EQ(images_of(set, ops), images_of(source, ops));
  }
}

TEST(Prefix, EndsAtAFunctionThatMayDraw) {
  const Op pad("Pad", {{"padding", 2}});
  const Prefix prefix(
      {Op::on("cpu", {pad, Op("ToTensor")}), Op::map([](Sample&, Random&) {}), pad});
  EXPECT_EQ(prefix.steps.size(), 2);
  EXPECT_EQ(prefix.worth_keeping, 1);
}

void invert(Sample& sample, Random& /*random*/) {
  const Array& image = sample["image"].array;
  for (uint8_t& value : std::span(image.data<uint8_t>(), image.size())) value = 255 - value;
}

SourcePtr some_images() {
  Dice dice(0);
  const Array rows = random_image(dice, {8 * 6, 5}, 3);
  return arrays({{"image", Array(DType::kUint8, {8, 6, 5, 3}, rows.memory())}});
}

TEST(Prepare, StoresAFunctionThatIsPureAndHasAVersion) {
  const SourcePtr source = some_images();
  const TemporaryFolder folder;
  EXPECT_THROW(prepare(source, {Op::map(invert)}, folder.path()), ConfigError);
  EXPECT_THROW(prepare(source, {Op::map(invert, {}, {.pure = true})}, folder.path()), ConfigError);

  const Op first = Op::map(invert, {}, {.pure = true, .version = "1"});
  const SourcePtr set = prepare(source, {first}, folder.path());
  EXPECT_EQ(images_of(set, {}), images_of(source, {first}));
  EXPECT_EQ(images_of(set, {first}), images_of(source, {first}));
  EXPECT_THROW(images_of(set, {Op::map(invert, {}, {.pure = true, .version = "2"})}), ConfigError);
}

TEST(Map, APureFunctionDrawsOnlyIfItSaysSo) {
  const auto draw = [](Sample& /*sample*/, Random& random) { random.bits(); };
  EXPECT_THROW(images_of(some_images(), {Op::map(draw, {}, {.pure = true})}), Error);

  const Op drawing = Op::map(draw, {}, {.pure = true, .rng = true});
  EXPECT_EQ(images_of(some_images(), {drawing}), images_of(some_images(), {}));
  EXPECT_TRUE(Prefix({drawing}).steps.empty());
  EXPECT_TRUE(Op::on("cpu", {Op::random_apply({drawing})}).implementation().is_pure());
  EXPECT_FALSE(Op::on("cpu", {Op::random_apply({Op::map(draw)})}).implementation().is_pure());
}

TEST(FieldRecord, RefusesAShapeThatItsValuesDoNotFill) {
  for (const Shape& shape : {Shape{3}, Shape{-1}, Shape{INT64_MAX, 4}}) {
    example::Writer writer;
    writer.add_string("feedline/fields", "a");
    writer.add_string("feedline/forms", "array uint16");
    writer.add_integers("feedline/shape/a", shape);
    writer.add_string("a", "four");
    const std::string record = writer.finish();
    EXPECT_THROW(read_fields(Features(record)), DataError);
  }
}

}  // namespace
}  // namespace feedline::test
