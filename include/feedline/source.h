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

/// A dataset whose samples are numbered from 0. To write your own, override `size` and `read`.
class FEEDLINE_API Source {
 public:
  virtual ~Source() = default;

  /// Returns the number of samples.
  virtual int64_t size() const = 0;
  /// Returns the sample at `index`, or throws DataError if it is bad. Many threads call it at once.
  virtual Sample read(int64_t index) const = 0;
  /// For the engine's own use. Like `read`, but it may leave a long audio file unread, so that a
  /// crop reads only the part that it needs.
  virtual Sample read_lazily(int64_t index) const { return read(index); }

  /// Returns whether a sample is the same each time that it is read. Only then are samples cached,
  /// prepared or shared.
  virtual bool is_pure() const { return true; }

  /// Returns the sample's name in error messages, such as its file or record.
  virtual std::string name(int64_t index) const;
  /// Returns the class names that the labels stand for.
  virtual std::vector<std::string> classes() const { return {}; }
  /// Returns one sample's value in a column. Columns hold metadata that needs no decoding, such as
  /// "label" or "size". Throws ConfigError for an unknown column.
  virtual Value cell(std::string_view column, int64_t index) const;
  /// Returns a hash that tells this source's saved states from those of other sources. It must stay
  /// the same after a restart, and after the data is moved.
  virtual uint64_t fingerprint() const { return static_cast<uint64_t>(size()); }
  /// Returns a hash that tells apart sources with the same `fingerprint`, such as two folds of a
  /// Python dataset. A state is checked against it only if both the state and the source have one.
  virtual std::optional<uint64_t> fine_fingerprint() const { return std::nullopt; }
  /// Returns a hash that changes whenever the sample does, and until then is the same in every
  /// process. It may use a file's size and time, but must not read the file. If a source has no
  /// stamps, each loader has a cache of its own.
  virtual std::optional<uint64_t> stamp(int64_t /*index*/) const { return std::nullopt; }
  /// Returns whether `read` may wait for storage. If so, more threads than the loader's worker
  /// threads may call it.
  virtual bool reads_storage() const { return false; }
  /// Returns a sample with the right fields and no content. The loader uses it to check the
  /// pipeline before any data is read.
  virtual std::optional<Sample> outline() const { return std::nullopt; }
  /// Returns the source's JSON form. Throws ConfigError if the source has none.
  virtual Value spec() const;
  /// Returns messages about problems that do not keep the source from working.
  virtual std::vector<std::string> warnings() const { return {}; }
  /// Returns how many files and folders were skipped when the source was opened.
  virtual int64_t ignored() const { return 0; }
  /// Returns the folder in which a loader looks for an index file, with a slash at its end, or "".
  virtual std::string index_folder() const { return ""; }
};

/// A source, which any number of loaders may hold at once.
using SourcePtr = std::shared_ptr<const Source>;

/// The options of `image_folder`.
struct ImageFolderOptions {
  /// The class folders to use, in label order. By default all of them, sorted by name.
  std::optional<std::vector<std::string>> classes = std::nullopt;
  /// If false, the source takes every image below the root, and gives no label.
  bool labeled = true;
  /// Whether to skip files in a format that cannot be decoded, such as HEIC. If false, such a file
  /// is an error, unless a file that can be decoded has the same stem.
  bool skip_unsupported = false;
  /// The endings of caption files, such as ".txt" for the a.txt beside a.jpg. If there are any,
  /// samples have the field "text", and a file without a caption is skipped with a warning.
  std::vector<std::string> captions = {};
};

/// Opens images that lie in one folder per class. The fields are "image" (the file's bytes) and
/// "label".
FEEDLINE_API SourcePtr image_folder(const std::string& root,
                                    const ImageFolderOptions& options = {});

/// The options of `audio_folder`.
using AudioFolderOptions = ImageFolderOptions;

/// Opens audio files that lie in one folder per class. The fields are "audio" (the file's bytes)
/// and "label".
FEEDLINE_API SourcePtr audio_folder(const std::string& root,
                                    const AudioFolderOptions& options = {});

/// How one field is read from an Example or a SequenceExample. Empty members are inferred from the
/// records.
struct Feature {
  /// The field's name.
  std::string name;
  /// The type of the values: "bytes", "text", "int64" or "float32".
  std::string dtype = {};
  /// The field's shape, with no axes for a single value. A first axis of -1 may have any length.
  std::optional<Shape> shape = std::nullopt;
  /// The value for records that lack the feature: one value for all elements, or a list of them.
  Value default_value = {};
  /// The feature's key in the record, if it is not `name`.
  std::string key = {};
};

/// The options of `tfrecord`.
struct TFRecordOptions {
  /// The features to read. By default all that the records have.
  std::vector<Feature> features = {};
  /// The class names that the labels stand for.
  std::vector<std::string> classes = {};
  /// Whether to read the files front to back, with no scan. The source then has no size.
  bool streaming = false;
};

/// Opens the records of TFRecord files. Each of `paths` may be a pattern, with wildcards and
/// braces.
FEEDLINE_API SourcePtr tfrecord(const std::vector<std::string>& paths,
                                const TFRecordOptions& options = {});

/// The options of `web_dataset`.
struct WebDatasetOptions {
  /// For each field, the extensions that its member may have. A "?" after the last one makes the
  /// member optional, and the field is then a list of one value or none. By default every member is
  /// a field: a sample's only image is "image", its only audio file is "audio", and "cls" is
  /// "label".
  Named<std::vector<std::string>> fields = {};
  /// Whether a member's extension starts at the last dot of its name, and not the first.
  bool last_dot = false;
  /// The class names that the labels stand for.
  std::vector<std::string> classes = {};
  /// Whether to read the files front to back, with no scan. The source then has no size.
  bool streaming = false;
};

/// Opens tar files in which neighbouring members with the same stem form a sample. Each of `paths`
/// may be a pattern, with wildcards and braces.
FEEDLINE_API SourcePtr web_dataset(const std::vector<std::string>& paths,
                                   const WebDatasetOptions& options = {});

/// The options of `file_list`.
struct FileListOptions {
  /// The folder in which relative paths start. By default the table's folder.
  std::string root = {};
  /// The class names, in label order. By default those in the table, sorted.
  std::vector<std::string> classes = {};
  /// If false, the source gives no label.
  bool labeled = true;
  /// The column of the paths: a name in the header, or a position from 0. By default it is
  /// detected.
  Value path_column = {};
  /// The column of the labels, given like `path_column`. By default it is detected.
  Value label_column = {};
  /// Text to append to each path, such as ".jpg" where the table lists ids.
  std::string suffix = {};
  /// The character between cells. By default it is detected.
  std::string delimiter = {};
  /// The table's text encoding, by a name that iconv knows.
  std::string encoding = "utf-8";
  /// If false, a quote is a character like any other.
  bool quoting = true;
  /// Further fields, each with its column: a name in the header, or a position from 0.
  Named<Value> fields = {};
  /// The text between several labels in one cell. "label" is then float32, with 1 for each listed
  /// class and 0 for the others. With "", each cell is one label. By default each cell is one label
  /// too, but cells that look like lists are an error.
  std::optional<std::string> label_separator = std::nullopt;
  /// Whether the other keys of JSON Lines are fields, if `fields` is empty.
  bool keys_as_fields = true;
  /// The column with the second at which a row's audio starts in its file, given like
  /// `path_column`. By default it is the key "offset" of JSON Lines, except in Hugging Face's
  /// metadata. With "", each row stands for a whole file.
  Value offset_column = {};
  /// The column with the seconds that the audio lasts from the offset on. By default the one called
  /// "duration", if there is one.
  Value duration_column = {};
  /// The column with the second at which the audio ends, in place of `duration_column`.
  Value end_column = {};
};

/// Opens the files that a CSV, TSV, JSON Lines or DALI list names. The fields are "image" or
/// "audio" (the file's bytes), "label", and the other keys of JSON Lines.
FEEDLINE_API SourcePtr file_list(const std::string& table, const FileListOptions& options = {});

/// The options of `coco`.
struct CocoOptions {
  /// Whether to add the field "masks": uint8 (N, H, W).
  bool masks = false;
  /// Whether to add the field "keypoints": float32 (N, K, 3), as x, y and visibility.
  bool keypoints = false;
  /// If set to 0 or 1, the categories are numbered from there, in the order of their ids. By
  /// default a label is its category's id.
  std::optional<int64_t> first_label = std::nullopt;
  /// Declares that the annotations refer to the images as EXIF orients them.
  bool annotated_upright = false;
  /// Declares that the annotations refer to the pixels as stored. If neither is declared, an image
  /// that EXIF orients is a bad sample unless its size shows which is meant.
  bool annotated_as_stored = false;
};

/// Opens the images that a COCO annotation file lists, in the order of their ids. The fields are
/// "image" (the file's bytes), "boxes" (xyxy, in pixels), "labels", "iscrowd" and "image_id".
FEEDLINE_API SourcePtr coco(const std::string& images, const std::string& annotations,
                            const CocoOptions& options = {});

/// The options of `paired_folders`.
struct PairedFoldersOptions {
  /// For a field, the ending of its files' names, such as "_mask" or "_mask.png". The ending does
  /// not count as part of the stem.
  Named<std::string> suffixes = {};
  /// Declares that "mask" refers to "image" as EXIF orients it.
  bool annotated_upright = false;
  /// Declares that "mask" refers to the pixels as stored. If neither is declared, an image that
  /// EXIF orients is a bad sample unless its size shows which is meant.
  bool annotated_as_stored = false;
};

/// Opens folders whose files are matched by the stems of their paths. Each folder gives one field,
/// which holds the bytes of an image or audio file.
FEEDLINE_API SourcePtr paired_folders(const Named<std::string>& folders,
                                      const PairedFoldersOptions& options = {});

/// Makes a source of arrays whose first axis counts samples. The arrays are not copied. Those named
/// "image", "mask", "boxes", "keypoints" and "audio" are of that kind. Images are HWC, "masks" is
/// (N, H, W), and audio has time as its last axis.
FEEDLINE_API SourcePtr arrays(const Named<Array>& fields);

/// Returns the samples of `source` at `indices`, numbered from 0.
FEEDLINE_API SourcePtr subset(SourcePtr source, std::vector<int64_t> indices);
/// Returns the samples of all `sources`, one source after another.
FEEDLINE_API SourcePtr concat(std::vector<SourcePtr> sources);
/// Returns a source from whose parts a loader draws in proportion to `weights`, whatever their
/// sizes. It is a stream if any part is.
FEEDLINE_API SourcePtr mix(const std::vector<SourcePtr>& sources,
                           const std::vector<double>& weights);

}  // namespace feedline
