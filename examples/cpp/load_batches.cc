// Loads one epoch of a folder of images, with a step of its own: load_batches FOLDER

#include <feedline/feedline.h>

#include <iostream>
#include <span>

namespace fl = feedline;

namespace {

void sometimes_invert(fl::Sample& sample, fl::Random& random) {
  if (random.uniform() >= 0.2) return;
  const fl::Array& image = sample["image"].array;
  for (uint8_t& value : std::span(image.data<uint8_t>(), image.size())) value = 255 - value;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw fl::ConfigError("usage: load_batches FOLDER");

  fl::Loader loader(fl::image_folder(argv[1]),
                    {fl::Op("DecodeImage"), fl::Op("RandomResizedCrop", {{"size", 224}}),
                     fl::Op::map(sometimes_invert), fl::Op("ToTensor"),
                     fl::Op("Normalize", {{"mean", fl::List{0.485, 0.456, 0.406}},
                                          {"std", fl::List{0.229, 0.224, 0.225}}})},
                    {.batch_size = 16, .shuffle = true, .seed = 0});

  for (const fl::Batch& batch : loader) {
    const fl::Array& images = batch["image"].array;
    std::cout << images.shape()[0] << " images of " << fl::dtype_name(images.dtype())
              << ", the first with label " << *batch["label"].array.data<int64_t>() << '\n';
  }
  std::cout << "state: " << loader.state_dict().to_json() << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
