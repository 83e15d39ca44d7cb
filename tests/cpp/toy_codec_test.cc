// Adds an image codec and an audio codec in this one file, and loads through them. The other tests
// in this program see them too, so their signatures and extensions match no real file.

#include <algorithm>
#include <array>

#include "codecs/audio/codec.h"
#include "codecs/image/image.h"
#include "feedline/feedline.h"
#include "sources/registry.h"
#include "support.h"
#include "tar_file.h"

namespace feedline::test {
namespace {

// Both formats are a signature, and then a byte for each value.
constexpr std::string_view kImageMagic = "TOYIMAGE";
constexpr std::string_view kAudioMagic = "TOYAUDIO";

ImageHeader read_row_header(Bytes bytes) {
  return {.size = checked_size(1, std::ssize(bytes) - std::ssize(kImageMagic)), .channels = 1};
}

Array decode_row(Bytes bytes, const ImageHeader& header) {
  Array image = make_image(header.size, 1);
  std::ranges::copy(bytes.subspan(kImageMagic.size()), image.data<uint8_t>());
  return image;
}

const ImageCodec kToyImage{
    .name = "ToyImage",
    .extensions = {"toyimage"},
    .recognizes = [](Bytes bytes) { return starts_with(bytes, kImageMagic); },
    .read_header = read_row_header,
    .decode = decode_row,
};
const ImageCodecRegistration kImageRegistration(kToyImage);

class ToyDecoder final : public audio::Decoder {
 public:
  explicit ToyDecoder(audio::FileBytes bytes)
      : values_(bytes.at(std::ssize(kAudioMagic), bytes.size())) {
    header_ = {.channels = 1, .sample_rate = 8000, .frames = std::ssize(values_)};
  }

 private:
  int64_t seek(int64_t frame) override { return next_ = frame; }

  int64_t read(float* out, int64_t frames) override {
    frames = std::min(frames, std::ssize(values_) - next_);
    for (int64_t i = 0; i < frames; ++i) out[i] = static_cast<float>(values_[next_++]) / 128;
    return frames;
  }

  std::string values_;
  int64_t next_ = 0;
};

const audio::Codec kToyAudio{
    .name = "ToyAudio",
    .extensions = {"toyaudio"},
    .recognizes = [](std::string_view head) { return head.starts_with(kAudioMagic); },
    .open = [](audio::FileBytes bytes) -> std::shared_ptr<audio::Decoder> {
      return std::make_shared<ToyDecoder>(std::move(bytes));
    },
};
const audio::CodecRegistration kAudioRegistration(kToyAudio);

Batch first_batch(const SourcePtr& source, const char* decoder) {
  Loader loader(source, {Op(decoder)}, {.batch_size = 1, .threads = 1});
  return *loader.begin();
}

// Returns the message of the error that `call` throws.
std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(ToyCodec, AnImageFolderFindsAndDecodesItsFiles) {
  const TemporaryFolder folder;
  folder.write("a.toyimage", "TOYIMAGExy");
  const Batch batch = first_batch(image_folder(folder.path(), {.labeled = false}), "DecodeImage");
  const Array& image = batch["image"].items.at(0);
  EXPECT_EQ(image.shape(), (Shape{1, 2, 3}));
  EXPECT_EQ(std::string_view(image.data<char>(), image.byte_size()), "xxxyyy");
}

TEST(ToyCodec, AFileListTakesItsFilesForAudio) {
  const TemporaryFolder folder;
  folder.write("a.toyaudio", "TOYAUDIO\x20\x40");
  folder.write("list.csv", "path,label\na.toyaudio,0\n");
  const SourcePtr source = file_list(folder.path() + "/list.csv");
  EXPECT_EQ(source->cell("sample_rate", 0).as_int(), 8000);
  const Batch batch = first_batch(source, "DecodeAudio");
  const Array& clip = batch["audio"].items.at(0);
  EXPECT_EQ(std::vector(clip.data<float>(), clip.data<float>() + clip.size()),
            (std::vector{0.25F, 0.5F}));
}

TEST(ToyCodec, MessagesListIt) {
  const TemporaryFolder empty;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "toyimage",
                      error_of([&] { image_folder(empty.path()); }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "toyaudio",
                      error_of([&] { audio_folder(empty.path()); }));
  const Field unknown{Kind::kBytes, Array::from_bytes("neither format")};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "ToyImage",
                      error_of([&] { read_image_header(unknown.array.bytes()); }));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "ToyAudio",
                      error_of([&] { audio::open_decoder(audio::FileBytes(unknown)); }));
}

TEST(ToyCodec, AWebDatasetTakesItWithoutChangingTheSpec) {
  const TemporaryFolder folder;
  folder.write("0.tar", tar_with("a.toyimage", "TOYIMAGExy"));
  const SourcePtr source = web_dataset({folder.path() + "/0.tar"});
  EXPECT_EQ(source->spec()["fields"].to_json(),
            R"({"image":["jpg","jpeg","jpe","jfif","png","webp","gif","tif","tiff","bmp","ppm",)"
            R"("pgm","pnm"]})");
  EXPECT_EQ(source_from_spec(source->spec())->cell("size", 0).to_json(), "[1,2]");
}

TEST(CodecRegistry, DoesNotDependOnTheOrderOfRegistration) {
  std::array<const ImageCodec*, 2> codecs{&kToyImage, &kJpegCodec};
  for (int round = 0; round < 2; ++round, std::ranges::reverse(codecs)) {
    CodecRegistry<ImageCodec> registry;
    for (const ImageCodec* codec : codecs) registry.add(*codec);
    EXPECT_EQ(registry.names(), "JPEG or ToyImage");
    EXPECT_TRUE(std::ranges::is_sorted(registry.extensions()));
  }
}

}  // namespace
}  // namespace feedline::test
