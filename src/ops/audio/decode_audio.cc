#include "codecs/audio/decoder.h"
#include "core/fail.h"
#include "ops/audio/audio_operator.h"
#include "ops/audio/resampling.h"

namespace feedline {
namespace {

/// Replaces the file in the dry run, which never reads it.
class DryRunFile final : public audio::Decoder {
 public:
  explicit DryRunFile(const audio::Header& header) {
    header_ = header;
    known_whole_ = true;
  }

 private:
  int64_t seek(int64_t frame) override { return frame; }
  int64_t read(float* /*out*/, int64_t /*frames*/) override { return 0; }
};

class DecodeAudio final : public Operator {
 public:
  explicit DecodeAudio(const Args& args)
      : Operator(args),
        rate_(args.has("sample_rate") ? read_sample_rate(args, "sample_rate") : 0),
        mono_(args.boolean("mono")),
        fields_(read_field_names(args)) {
    if (fields_.empty()) args.reject("field", "a name, or a list of them");
  }

  Requirement requirement() const override { return Requirement::kFilters; }

  void apply(LazySample& sample, Context& context) const override {
    for (const std::string& key : fields_) decode(sample, key, context);
  }

  bool is_deterministic() const override { return true; }

 private:
  void decode(LazySample& sample, const std::string& key, const Context& context) const {
    LazyField& lazy = field(sample, key);
    if (lazy.field.kind != Kind::kBytes) {
      fail<ConfigError>("DecodeAudio: the field \"{}\" is {}", key,
                        lazy.has_numbers()
                            ? "already decoded; remove this step, or put Resample() in its place"
                            : "not a file's bytes, such as Path(name).read_bytes() gives");
    }
    const std::shared_ptr<audio::Decoder> file = open(lazy.field, context);
    const int own_rate = file->header().sample_rate;
    const int rate = rate_ != 0 ? rate_ : own_rate;
    audio::Chain chain(file, mono_);
    append_resampling(chain, own_rate, rate);
    lazy = {.field = {Kind::kAudio},
            .pending = std::move(chain),
            .fixed_channels = mono_,
            .signal = {Domain::kWaveform, rate, rate_ != 0}};
    if (rate_ == 0) sample.set(rate_field_name(key), {{Kind::kArray, Array::scalar(rate)}});
    if (rate_ != 0) restate_rate(sample, key, rate, context.assumed_headers != nullptr);
  }

  static std::shared_ptr<audio::Decoder> open(const Field& file, const Context& context) {
    if (context.assumed_headers != nullptr)
      return std::make_shared<DryRunFile>(context.assumed_headers->audio);
    return open_decoder(audio::FileBytes(file));
  }

  int rate_;
  bool mono_;
  std::vector<std::string> fields_;
};

const Registration kRegistration({
    .name = "DecodeAudio",
    .doc = "Decodes WAV, FLAC, Ogg (Vorbis or Opus), MP3, AIFF, AU, CAF or NIST SPHERE to float32, "
           "with full scale at 1. The format is detected from the bytes, not from the file's name. "
           "Only the part of a long clip that later steps use is decoded.",
    .oracle = "`soundfile.read`: exactly for the lossless formats, and within 1e-5 for the lossy "
              "formats.",
    .parameters = {{"sample_rate", "int | None", Value(),
                    "The rate to resample to, with the default filter of `Resample`. None "
                    "keeps each file's own rate, and adds it to the sample as the field "
                    R"("sample_rate".)"},
                   {"mono", "bool", true,
                    "Whether to average the channels, which gives the shape (frames,). Otherwise "
                    "the shape is (channels, frames), and a batch holds a list of clips."},
                   {"field", "str | Sequence[str]", "audio", "The fields to decode.", true}},
    .create = create<DecodeAudio>,
});

}  // namespace
}  // namespace feedline
