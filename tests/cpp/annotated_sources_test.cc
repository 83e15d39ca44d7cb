#include "feedline/feedline.h"
#include "support.h"

namespace feedline::test {
namespace {

TEST(Sources, CocoAndPairedFoldersOpenFromCpp) {
  const TemporaryFolder folder;
  folder.write("a.pgm", "P5 3 2 255 abcdef");
  folder.write("a_mask.pnm", "P5 3 2 255 \1\1\2\2\3\3");
  folder.write("notes.json",
               R"({"images": [{"id": 4, "file_name": "a.pgm", "height": 2, "width": 3}],
    "annotations": [{"image_id": 4, "category_id": 9, "bbox": [1, 0, 1, 2],
                     "segmentation": [[1, 0, 2, 0, 2, 2, 1, 2]]}]})");
  const auto pixels = [](const Array& mask) {
    return std::vector<int>(mask.bytes().begin(), mask.bytes().end());
  };

  const Sample sample =
      coco(folder.path(), folder.path() + "/notes.json", {.masks = true})->read(0);
  EXPECT_EQ(*sample["labels"].array.data<int64_t>(), 9);
  EXPECT_EQ(pixels(sample["masks"].array), (std::vector{0, 1, 0, 0, 1, 0}));

  const SourcePtr pairs = paired_folders({{"image", folder.path()}, {"mask", folder.path()}},
                                         {.suffixes = {{"mask", "_mask"}}});
  Loader loader(pairs, {Op("DecodeMask")}, {.batch_size = 1});
  ASSERT_EQ(loader.size(), 1);
  for (Batch& batch : loader) {
    EXPECT_EQ(pixels(batch["mask"].items.at(0)), (std::vector{1, 1, 2, 2, 3, 3}));
  }
}

}  // namespace
}  // namespace feedline::test
