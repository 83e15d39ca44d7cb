#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "feedline/sample.h"
#include "feedline/value.h"

namespace feedline {

/// Numbered samples. To write your own, override `size` and `read`.
class FEEDLINE_API Source {
 public:
  virtual ~Source() = default;

  virtual int64_t size() const = 0;
  /// Called from many threads at once. Throws DataError for a bad sample.
  virtual Sample read(int64_t index) const = 0;
  /// For the engine's use: the same, but it may leave a long audio file unread, so that a crop
  /// reads only its part.
  virtual Sample read_lazily(int64_t index) const { return read(index); }

  /// Whether a sample is the same each time it is read. Only then is it cached, prepared or shared.
  virtual bool is_pure() const { return true; }

  /// What errors call the sample: its file or record.
  virtual std::string name(int64_t index) const;
  /// The names that labels stand for.
  virtual std::vector<std::string> classes() const { return {}; }
  /// One sample's entry in a column of facts that need no decoding.
  virtual Value cell(std::string_view column, int64_t index) const;
  /// Tells this source's states from another's. It must survive a restart and a move.
  virtual uint64_t fingerprint() const { return static_cast<uint64_t>(size()); }
  /// Tells apart sources that have one `fingerprint`, such as two folds of a Python dataset. A
  /// state is checked against it only if both the state and the source have one.
  virtual std::optional<uint64_t> fine_fingerprint() const { return std::nullopt; }
  /// Changes whenever the sample does, and is the same in every process until then. It may look at
  /// a file's size and time, but reads none. Without one, each loader has a cache of its own.
  virtual std::optional<uint64_t> stamp(int64_t /*index*/) const { return std::nullopt; }
  /// Whether `read` may wait for storage, and may be called by more threads than the loader has.
  virtual bool reads_storage() const { return false; }
  /// A sample with the right fields and no content, with which a pipeline is checked up front.
  virtual std::optional<Sample> outline() const { return std::nullopt; }
  /// The JSON form. Throws ConfigError if the source has none.
  virtual Value spec() const;
  /// What the user should know although the source works.
  virtual std::vector<std::string> warnings() const { return {}; }
  /// How many files and folders were passed over when the source was opened.
  virtual int64_t ignored() const { return 0; }
};

using SourcePtr = std::shared_ptr<const Source>;

struct ImageFolderOptions {
  /// The class folders to use, in label order. By default all, sorted by name.
  std::optional<std::vector<std::string>> classes = std::nullopt;
  /// If false, takes every image below the root, and gives no label.
  bool labeled = true;
  /// Whether to pass over files in a format that cannot be decoded, such as HEIC. If false, one is
  /// an error, unless a file that can be decoded has its stem.
  bool skip_unsupported = false;
};

/// Images in a folder per class. The fields are "image" (the file's bytes) and "label".
FEEDLINE_API SourcePtr image_folder(const std::string& root,
                                    const ImageFolderOptions& options = {});

using AudioFolderOptions = ImageFolderOptions;

/// The same for WAV, FLAC, Ogg and MP3 files, whose bytes are the field "audio".
FEEDLINE_API SourcePtr audio_folder(const std::string& root,
                                    const AudioFolderOptions& options = {});

/// How one field is read from an Example or a SequenceExample. What is left empty is inferred.
struct Feature {
  std::string name;
  /// "bytes", "text", "int64" or "float32".
  std::string dtype = {};
  /// No axes for a single value. A first axis of -1 may have any length.
  std::optional<Shape> shape = std::nullopt;
  /// For records that lack the feature: one value for all elements, or a list of them.
  Value default_value = {};
  /// The feature's key in the record, if it is not `name`.
  std::string key = {};
};

struct TFRecordOptions {
  /// By default all that the records have.
  std::vector<Feature> features = {};
  std::vector<std::string> classes = {};
};

/// The records of TFRecord files. Each of `paths` may be a pattern, with wildcards and braces.
FEEDLINE_API SourcePtr tfrecord(const std::vector<std::string>& paths,
                                const TFRecordOptions& options = {});

struct WebDatasetOptions {
  /// For each field, the extensions that its member may have. With "?" after the last, the member
  /// is optional, and the field is a list of one value or none. By default all members, with a
  /// sample's one image as "image", its one clip as "audio", and "cls" as "label".
  Named<std::vector<std::string>> fields = {};
  /// Whether a member's extension starts at the last dot of its name, and not the first.
  bool last_dot = false;
  std::vector<std::string> classes = {};
};

/// The samples of tar files, in which neighbouring members with one stem form a sample.
FEEDLINE_API SourcePtr web_dataset(const std::vector<std::string>& paths,
                                   const WebDatasetOptions& options = {});

struct FileListOptions {
  /// Where relative paths start. By default the table's folder.
  std::string root = {};
  /// The labels' names, in label order. By default those in the table, sorted.
  std::vector<std::string> classes = {};
  bool labeled = true;
  /// A name in the header, or a position from 0. By default they are found.
  Value path_column = {};
  Value label_column = {};
  /// Added to each path, as ".jpg" to an id.
  std::string suffix = {};
  /// One character. By default it is found.
  std::string delimiter = {};
  /// A name that iconv knows.
  std::string encoding = "utf-8";
  /// If false, a quote is a character like any other.
  bool quoting = true;
  /// More fields, each from a column: a name in the header, or a position from 0.
  Named<Value> fields = {};
  /// What parts several labels in one cell. "label" is then float32, with 1 for each of them and 0
  /// for the other classes. With "", each cell is one label. By default it is too, but cells that
  /// look like lists are an error.
  std::optional<std::string> label_separator = std::nullopt;
};

/// The files that a CSV, TSV or DALI list names. The fields are "image" or "audio", and
/// "label".
FEEDLINE_API SourcePtr file_list(const std::string& table, const FileListOptions& options = {});

struct CocoOptions {
  /// Adds "masks": uint8 (N, H, W).
  bool masks = false;
  /// Adds "keypoints": float32 (N, K, 3), as x, y and visibility.
  bool keypoints = false;
  /// 0 or 1: numbers the categories from there, in the order of their ids. By default a label is
  /// its category's id.
  std::optional<int64_t> first_label = std::nullopt;
  /// Whether the annotations are of the images as EXIF turns them, and not as they are stored.
  bool annotated_upright = false;
  /// Says the opposite. With neither, an image whose size does not tell is a bad sample.
  bool annotated_as_stored = false;
};

/// The images that a COCO annotation file lists, in the order of their ids. The fields are "image"
/// (the file's bytes), "boxes" (xyxy, in pixels), "labels", "iscrowd" and "image_id".
FEEDLINE_API SourcePtr coco(const std::string& images, const std::string& annotations,
                            const CocoOptions& options = {});

struct PairedFoldersOptions {
  /// For a field, how its files' names end, as "_mask" or "_mask.png". It is no part of the stem.
  Named<std::string> suffixes = {};
  /// Whether "mask" is of "image" as EXIF turns it, and not as it is stored.
  bool annotated_upright = false;
  /// Says the opposite. With neither, an image whose size does not tell is a bad sample.
  bool annotated_as_stored = false;
};

/// A field for each folder: the bytes of its image or audio files, matched by their paths' stems.
FEEDLINE_API SourcePtr paired_folders(const Named<std::string>& folders,
                                      const PairedFoldersOptions& options = {});

/// Arrays whose first axis counts samples. They are shared, not copied. Those named "image",
/// "mask", "boxes", "keypoints" and "audio" are of that kind. Images are HWC, "masks" is (N, H, W),
/// and audio has time as its last axis.
FEEDLINE_API SourcePtr arrays(const Named<Array>& fields);

/// The samples of `source` at `indices`, numbered from 0.
FEEDLINE_API SourcePtr subset(SourcePtr source, std::vector<int64_t> indices);
/// The samples of all `sources`, one source after another.
FEEDLINE_API SourcePtr concat(std::vector<SourcePtr> sources);

}  // namespace feedline
