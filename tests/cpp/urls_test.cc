// Each source is compared with its twin on the disk.

#define ZLIB_CONST
#include <zlib.h>

#include <set>

#include "codecs/audio/decoder.h"
#include "core/text.h"
#include "fake_storage.h"
#include "feedline/prepare.h"
#include "io/path_patterns.h"
#include "sources/column_reader.h"
#include "sources/records/example_writer.h"
#include "sources/records/framing.h"
#include "sources/registry.h"
#include "support.h"

namespace feedline::test {
namespace {

namespace fs = std::filesystem;

std::string picture(int seed) { return "P5 3 2 255\n" + std::string(6, static_cast<char>(seed)); }

std::string wav(uint32_t frames) {
  const auto word = [](uint32_t value) { return std::string(reinterpret_cast<char*>(&value), 4); };
  std::string file = "RIFF" + word(36 + 2 * frames) + "WAVEfmt " + word(16) + word(0x10001) +
                     word(8000) + word(16000) + word(0x100002) + "data" + word(2 * frames);
  for (uint32_t i = 0; i < 2 * frames; ++i) file += static_cast<char>(i % 251);
  return file;
}

std::string tar_member(const std::string& name, std::string content) {
  std::string header(512, '\0');
  header.replace(0, name.size(), name);
  header.replace(124, 11, fmt::format("{:011o}", content.size()));
  header.replace(148, 9, "        0");
  int sum = 0;
  for (const unsigned char byte : header) sum += byte;
  header.replace(148, 7, fmt::format("{:06o}", sum) + '\0');
  content.resize((content.size() + 511) / 512 * 512);
  return header + content;
}

std::string tar_shard(int first, int count, size_t padding = 0) {
  std::string file;
  for (int i = first; i < first + count; ++i) {
    file += tar_member(fmt::format("{}.pgm", i), picture(i) + std::string(padding, ' '));
    file += tar_member(fmt::format("{}.cls", i), std::to_string(i));
  }
  return file + std::string(1024, '\0');
}

std::string records(int first, int count, size_t padding = 0) {
  std::string file;
  for (int i = first; i < first + count; ++i) {
    example::Writer record;
    record.add_string("image", picture(i) + std::string(padding, ' '));
    record.add_integer("label", i);
    record.add_integers("a key\n", std::vector<int64_t>(i % 3, i));
    append_frame(record.finish(), file);
  }
  return file;
}

std::string deflated(std::string_view plain) {
  uLongf size = compressBound(plain.size());
  std::string packed(size, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(plain.data()), plain.size());
  return packed.substr(0, size);
}

std::string npy(std::string_view header, std::string_view values) {
  return fmt::format("\x93NUMPY\x01{0}\x76{0}{1:117}\n{2}", '\0', header, values);
}

class Urls : public testing::Test {
 protected:
  Urls() : store_(std::make_shared<FakeStorage>(folder_.path())) {
    set_remote_storage(store_);
    setenv("FEEDLINE_CACHE_DIR", cache_.path().c_str(), 1);
  }
  ~Urls() override {
    set_remote_storage(nullptr);
    unsetenv("FEEDLINE_CACHE_DIR");
  }

  std::string local(std::string_view name) const {
    return fmt::format("{}/{}", folder_.path(), name);
  }
  static std::string remote(std::string_view name) {
    return fmt::format("https://me:secret@store.invalid/{}?key=secret", name);
  }

  // Two writes may get one time from the clock.
  void rewrite(const std::string& name, std::string_view content) const {
    const auto before = fs::last_write_time(local(name));
    folder_.write(name, content);
    fs::last_write_time(local(name), before + std::chrono::seconds(1));
  }

  void write_photos() const {
    int seed = 0;
    for (const char* name :
         {"b/2.pgm", "b/10.PGM", "b/x/1.pgm", "b/x-y/1.pgm", "b/z.pgm", "a b/é.pgm", "b/._2.pgm",
          ".git/a/1.pgm", "__MACOSX/b/2.pgm", "b/notes.txt", "b/z.heic", "loose.pgm"}) {
      folder_.write(fmt::format("photos/{}", name), picture(++seed));
    }
    fs::create_directory(local("photos/empty"));
  }

  void expect_twins(const SourcePtr& near, const SourcePtr& far, int requests_a_sample = 1) const {
    ASSERT_EQ(far->size(), near->size());
    EXPECT_EQ(far->fingerprint(), near->fingerprint());
    EXPECT_EQ(far->classes(), near->classes());
    EXPECT_EQ(far->ignored(), near->ignored());
    EXPECT_EQ(far->warnings().size(), near->warnings().size());
    store_->take_requests();
    for (int64_t i = 0; i < far->size(); ++i) {
      const Sample expected = near->read(i);
      const Sample sample = far->read_lazily(i);
      ASSERT_EQ(sample.names(), expected.names());
      for (const auto& [name, field] : sample) {
        ASSERT_TRUE(same_bytes(field.array, expected[name].array)) << name << " of " << i;
      }
    }
    EXPECT_EQ(store_->take_requests(), requests_a_sample * far->size());
    EXPECT_EQ((far->spec().to_json() + far->name(0)).find("secret"), std::string::npos);
    const SourcePtr again = source_from_spec(far->spec());
    EXPECT_EQ(again->fingerprint(), far->fingerprint());
    EXPECT_EQ(stamps(again), stamps(far));
    for (const SourcePtr& source : {near, far}) {
      const auto all = stamps(source);
      EXPECT_EQ(std::ssize(std::set(all.begin(), all.end())), source->size());
      EXPECT_TRUE(source->reads_storage());
    }
  }

  static std::vector<uint64_t> stamps(const SourcePtr& source) {
    std::vector<uint64_t> all;
    all.reserve(source->size());
    for (int64_t i = 0; i < source->size(); ++i) all.push_back(source->stamp(i).value_or(0));
    return all;
  }

  // The samples whose stamps `change` changes, which must be the same here and there.
  std::vector<int64_t> restamped(const std::function<SourcePtr(const std::string&)>& open,
                                 std::string_view name, const std::function<void()>& change) const {
    const std::array paths{local(name), remote(name)};
    const std::array before{stamps(open(paths[0])), stamps(open(paths[1]))};
    change();
    std::array<std::vector<int64_t>, 2> changed;
    for (int side = 0; side < 2; ++side) {
      const auto after = stamps(open(paths[side]));
      for (int64_t i = 0; i < std::ssize(after); ++i) {
        if (after[i] != before[side].at(i)) changed[side].push_back(i);
      }
    }
    EXPECT_EQ(changed[0], changed[1]);
    return changed[0];
  }

  // Whichever request of `work` is the first to fail, the storage's own error comes out.
  void expect_outages_to_pass_through(const std::function<void()>& work) const {
    for (int64_t allowed = 0;; ++allowed) {
      fs::remove_all(cache_.path() + "/shards-2");
      store_->requests_until_down = allowed;
      try {
        work();
        EXPECT_GE(store_->requests_until_down, 0) << "an error was swallowed";
        store_->requests_until_down = INT64_MAX;
        return;
      } catch (const Error& error) {
        ASSERT_EQ(typeid(error), typeid(Error)) << error.what();
        ASSERT_TRUE(std::string_view(error.what()).ends_with("is down")) << error.what();
      }
    }
  }

  static void expect_refusal(const std::function<void()>& work, std::string_view part) {
    try {
      work();
      ADD_FAILURE() << "no error: " << part;
    } catch (const ConfigError& error) {
      const std::string_view message = error.what();
      EXPECT_NE(message.find(part), message.npos) << message;
      EXPECT_EQ(message.find("secret"), message.npos) << message;
    }
  }

  TemporaryFolder folder_;
  TemporaryFolder cache_;
  std::shared_ptr<FakeStorage> store_;
};

using Indices = std::vector<int64_t>;

TEST_F(Urls, AFolderIsOneListing) {
  write_photos();
  for (const bool labeled : {true, false}) {
    store_->take_requests();
    const SourcePtr far = image_folder(remote("photos"), {.labeled = labeled});
    stamps(far);
    EXPECT_EQ(store_->take_requests(), 1);
    expect_twins(image_folder(local("photos"), {.labeled = labeled}), far);
  }
  expect_refusal([] { image_folder(remote("none")); }, "https://store.invalid/none/");
  expect_refusal([] { image_folder("s3:/me:secret@bucket"); }, "pathlib");
}

TEST_F(Urls, AFilesStampFollowsItsContentAndItsLabel) {
  write_photos();
  const auto open = [](const std::string& root) { return image_folder(root); };
  EXPECT_EQ(restamped(open, "photos", [&] { rewrite("photos/b/2.pgm", picture(99)); }), Indices{2});
  EXPECT_EQ(restamped(open, "photos", [&] { fs::create_directory(local("photos/aa")); }),
            (Indices{1, 2, 3, 4, 5}));

  const SourcePtr near = open(local("photos"));
  const SourcePtr far = open(remote("photos"));
  const auto before = near->stamp(2);
  fs::remove(local("photos/b/2.pgm"));
  EXPECT_TRUE(near->stamp(2));
  EXPECT_NE(near->stamp(2), before);
  EXPECT_THROW(far->read(2), DataError);
  store_->tells_versions = false;
  EXPECT_FALSE(open(remote("photos"))->stamp(0));
}

TEST_F(Urls, PairedFoldersAreAListingEach) {
  for (int i = 0; i < 4; ++i) {
    folder_.write(fmt::format("clips/{}.wav", i), wav(10 + i));
    folder_.write(fmt::format("masks/{}.pgm", i + 1), picture(i));
  }
  const SourcePtr far = paired_folders({{"clip", remote("clips")}, {"mask", remote("masks")}});
  EXPECT_EQ(store_->take_requests(), 2);
  expect_twins(paired_folders({{"clip", local("clips")}, {"mask", local("masks")}}), far, 2);
  const auto open = [&](const std::string& masks) {
    return paired_folders({{"clip", local("clips")}, {"mask", masks}});
  };
  EXPECT_EQ(restamped(open, "masks", [&] { rewrite("masks/2.pgm", picture(9)); }), Indices{1});
}

TEST_F(Urls, ATableNamesFilesAroundIt) {
  write_photos();
  const std::string rows = "# A note\npath,label\n../photos/b/2.pgm,0\n./../photos//b/z.pgm,";
  folder_.write("lists/all.csv", rows + "1\n");
  const auto open = [](const std::string& table) { return file_list(table); };
  const SourcePtr far = open(remote("lists/all.csv"));
  EXPECT_EQ(store_->take_requests(), 2);
  expect_twins(open(local("lists/all.csv")), far);
  store_->take_requests();
  stamps(far);
  EXPECT_EQ(store_->take_requests(), 0);  // It has asked before.
  EXPECT_EQ(restamped(open, "lists/all.csv", [&] { rewrite("lists/all.csv", rows + "2\n"); }),
            Indices{1});
  expect_refusal([] { file_list(remote("lists/all.csv"), {.root = remote("a/b")}); }, "not there");
}

TEST_F(Urls, ATableMayListUrls) {
  write_photos();
  const std::string row = remote("photos/b/2.pgm") + ",7\n";
  folder_.write("all.csv", row + "photos/b/z.pgm,8\n");
  const SourcePtr source = file_list(local("all.csv"));
  EXPECT_EQ(source->name(0), "https://store.invalid/photos/b/2.pgm");
  EXPECT_EQ(as_text(source->read(0)["image"].array), picture(1));
  EXPECT_EQ(as_text(source->read(1)["image"].array), picture(5));

  folder_.write("all.csv", row + remote("photos/b/2.pgm") + "2,8\n");
  expect_refusal([&] { file_list(local("all.csv")); }, "several queries");
}

TEST_F(Urls, Coco) {
  write_photos();
  const auto json = [](int category) {
    return fmt::format(R"({{"images": [{{"id": 2, "file_name": "2.pgm", "height": 2, "width": 3}},
        {{"id": 1, "file_name": "x/1.pgm", "height": 2, "width": 3}}],
        "annotations": [{{"image_id": 2, "category_id": {}, "bbox": [0, 0, 1, 1]}}]}})",
                       category);
  };
  folder_.write("boxes.json", json(4));
  expect_twins(coco(local("photos/b"), local("boxes.json")),
               coco(remote("photos/b"), remote("boxes.json")));
  const auto open = [&](const std::string& file) { return coco(remote("photos/b"), file); };
  EXPECT_EQ(restamped(open, "boxes.json", [&] { rewrite("boxes.json", json(5)); }),
            (Indices{0, 1}));
  EXPECT_EQ(restamped(open, "boxes.json", [&] { rewrite("photos/b/2.pgm", picture(0)); }),
            Indices{1});
}

TEST_F(Urls, ShardsAreScannedInLargeBlocksAndOnlyOnce) {
  for (int i = 0; i < 3; ++i) {
    folder_.write(fmt::format("s/{}.tar", i), tar_shard(200 * i, 200, 10'000));
    folder_.write(fmt::format("s/{}.tfrecord", i), records(200 * i, 200, 10'000));
  }
  for (const bool is_tar : {true, false}) {
    const auto open = [&](const std::string& path) {
      return is_tar ? web_dataset({path}) : tfrecord({path});
    };
    const std::string pattern = is_tar ? "s/*.tar" : "s/*.tfrecord";
    store_->take_requests();
    const SourcePtr first = open(remote(pattern));
    EXPECT_LT(store_->take_requests(), is_tar ? 110 : 50);
    const SourcePtr second = open(remote(pattern));
    EXPECT_EQ(store_->take_requests(), 1);
    EXPECT_EQ(second->spec().to_json(), first->spec().to_json());
    expect_twins(open(local(pattern)), first);
    expect_twins(open(local(pattern)), second);
  }
  for (const auto& entry : fs::recursive_directory_iterator(cache_.path())) {
    if (!entry.is_regular_file()) continue;
    EXPECT_EQ(as_text(read_file(entry.path())).find("secret"), std::string::npos);
  }
}

TEST_F(Urls, AChangedShardIsScannedAgain) {
  const auto open = [](const std::string& path) { return tfrecord({path}); };
  folder_.write("0", records(0, 3));
  folder_.write("1", records(3, 3));
  const SourcePtr old = open(remote("{0..1}"));
  EXPECT_EQ(restamped(open, "{0..1}", [&] { rewrite("1", records(6, 3)); }), (Indices{3, 4, 5}));
  EXPECT_THROW(old->read(3), DataError);
  expect_twins(open(local("{0..1}")), open(remote("{0..1}")));

  store_->tells_versions = false;
  EXPECT_FALSE(open(remote("1"))->stamp(0));
  rewrite("1", records(9, 3));
  EXPECT_EQ(open(remote("1"))->fingerprint(), open(local("1"))->fingerprint());
}

TEST_F(Urls, ACompressedShardIsDownloadedOnce) {
  folder_.write("a.tgz", deflated(tar_shard(0, 5)));
  expect_twins(web_dataset({local("a.tgz")}), web_dataset({remote("a.tgz")}), 0);
}

TEST_F(Urls, PatternsMatchAsOnTheDisk) {
  for (const char* name : {"p/a-00", "p/a-01", "p/a-1", "p/.a-2", "p/b[1]", "p/b1", "p/x/a-3",
                           "p/x/y/a-4", "p/.z/a-5", "p/x-/a-6"}) {
    folder_.write(name, "");
  }
  for (const char* pattern : {"p/*", "p/a-?", "p/a-[01]*", "p/b[1]", "p/*/a-*", "p/**", "p/**/a-*",
                              "p/a-{01..00}", "p/{x,x-}/*", "*/x/**/a-4", "p/.*"}) {
    std::vector<std::string> expected = expand_paths("Test", {local(pattern)});
    for (std::string& path : expected) path.replace(0, local("").size(), "s3://store.invalid/");
    EXPECT_EQ(expand_paths("Test", {fmt::format("s3://me:secret@store.invalid/{}", pattern)}),
              expected)
        << pattern;
  }
  const auto refuses = [](std::string_view pattern, std::string_view message) {
    expect_refusal([&] { expand_paths("Test", {remote(pattern)}); }, message);
  };
  refuses("p/a-{1..4000000000}", "cannot open https://store.invalid/p/a-2:");
  refuses("p/c*", "no file matches https://store.invalid/p/c*");
  refuses("p", "is a folder");
  refuses("p/a-1?part={0..3}", "several queries");
}

TEST_F(Urls, APreparedSetIsReadButNotWritten) {
  folder_.write("a", records(0, 40));
  const SourcePtr source = tfrecord({remote("a")});
  const std::vector ops{Op("DecodeImage")};
  const SourcePtr near = prepare(source, ops, local("set"));
  const SourcePtr far = prepared(remote("set"));
  expect_twins(near, far);

  store_->take_requests();
  for (int i = 0; i < 40; ++i) EXPECT_EQ(far->cell("label", i).as_int(), i);
  EXPECT_LT(store_->take_requests(), 10);
  expect_refusal([&] { prepare(source, ops, remote("new")); }, "cannot write to the URL");
  expect_refusal([] { prepared(remote("new")); }, "has no manifest.json");
}

TEST_F(Urls, PrepareNoticesAChangedRemoteFile) {
  write_photos();
  const auto run = [&] {
    prepare(image_folder(remote("photos")), {Op("DecodeImage")}, local("set"));
  };
  run();
  store_->reads = 0;
  run();
  EXPECT_EQ(store_->reads, 0);
  rewrite("photos/b/2.pgm", picture(99));
  expect_refusal(run, "the source has changed");
}

TEST_F(Urls, NpyFiles) {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 2), }";
  const auto open = [](const std::string& path) {
    return source_from_spec(Dict{{"type", "Arrays"}, {"fields", Dict{{"x", path}}}});
  };
  folder_.write("small.npy", npy(header, "aabbccdd"));
  expect_twins(open(local("small.npy")), open(remote("small.npy")), 0);
  EXPECT_EQ(as_text(open(remote("small.npy"))->read(1)["x"].array), "ccdd");
  EXPECT_EQ(restamped(open, "small.npy", [&] { rewrite("small.npy", npy(header, "aabbccde")); }),
            (Indices{0, 1}));

  folder_.write("large.npy",
                npy("{'descr': '|u1', 'fortran_order': False, 'shape': (65, 1000000), }", "abc"));
  fs::resize_file(local("large.npy"), 128 + 65'000'000);
  expect_twins(open(local("large.npy")), open(remote("large.npy")));

  for (const auto& [content, message] : std::vector<std::pair<std::string, std::string>>{
           {"a,b,c,d,e,f,g,h", "not a .npy file"},
           {npy(header, "aabb"), "too few"},
           {npy("{'descr': '>i2', 'fortran_order': False, 'shape': (1,), }", "ab"), ">i2"},
           {npy("{'descr': '<i2', 'fortran_order': True, 'shape': (1,), }", "ab"), "Fortran"},
           {npy("{'descr': '<i2', 'fortran_order': False, 'shape': (), }", "ab"), "first axis"}}) {
    folder_.write("bad.npy", content);
    expect_refusal([&] { open(remote("bad.npy")); }, message);
  }
}

TEST_F(Urls, ALongClipIsReadInParts) {
  folder_.write("clips/a/long.wav", wav(4'000'000));
  folder_.write("clips/b/short.wav", wav(1'000'000));
  folder_.write("clips/all.txt", "a/long.wav 0\nb/short.wav 1\n");
  const auto crop = [](const SourcePtr& source, int64_t first, int64_t count) {
    std::vector<float> values(count);
    audio::open_decoder(audio::FileBytes(source->read_lazily(0)["audio"]))
        ->decode(first, count, true, values.data(), count);
    return values;
  };
  const SourcePtr near = audio_folder(local("clips"));
  const SourcePtr far = audio_folder(remote("clips"));
  store_->bytes = 0;
  EXPECT_EQ(crop(far, 3'000'000, 8000), crop(near, 3'000'000, 8000));
  EXPECT_LT(store_->bytes, 1 << 20);
  store_->take_requests();
  EXPECT_TRUE(crop(far, 0, 4'000'000) == crop(near, 0, 4'000'000));
  EXPECT_LT(store_->take_requests(), 8);

  for (const SourcePtr& source : {far, file_list(remote("clips/all.txt"))}) {
    store_->take_requests();
    EXPECT_EQ(source->read_lazily(1)["audio"].array.size(), 2'000'044);
    EXPECT_EQ(store_->take_requests(), 1);
    EXPECT_EQ(source->cell("duration", 0).as_number(), 500);
    expect_outages_to_pass_through([&] { crop(source, 3'000'000, 8000); });
  }
}

TEST_F(Urls, AColumnHasManyRequestsInFlight) {
  for (int i = 0; i < 50; ++i) folder_.write(fmt::format("a/{:02}.pgm", i), picture(i));
  folder_.write("a/20.pgm", "junk");
  const SourcePtr source = image_folder(remote(""));
  store_->is_slow = true;
  ColumnReader sizes(*source, "size");
  for (int i = 0; i < 50; ++i) {
    if (i == 20) {
      EXPECT_THROW(sizes.next(), DataError);
    } else {
      EXPECT_EQ(sizes.next().to_json(), "[2,3]");
    }
  }
  EXPECT_TRUE(store_->has_overlapped);
}

TEST_F(Urls, AnOutageIsNoBadSample) {
  write_photos();
  folder_.write("a.tar", tar_shard(0, 2));
  folder_.write("a.tfrecord", records(0, 2));
  folder_.write("a.tgz", deflated(tar_shard(0, 2)));
  folder_.write("all.txt", "photos/b/2.pgm 0\n");
  prepare(tfrecord({local("a.tfrecord")}), {Op("DecodeImage")}, local("set"));
  for (const auto& open :
       std::vector<std::function<SourcePtr()>>{[] { return image_folder(remote("photos")); },
                                               [] { return file_list(remote("all.txt")); },
                                               [] { return web_dataset({remote("a.tar")}); },
                                               [] { return web_dataset({remote("a.tgz")}); },
                                               [] { return tfrecord({remote("*.tfrecord")}); },
                                               [] { return prepared(remote("set")); }}) {
    expect_outages_to_pass_through([&] {
      const SourcePtr source = open();
      source->read(0);
      source->stamp(0);
      ColumnReader(*source, "size").next();
    });
  }
  expect_outages_to_pass_through([&] {
    fs::remove_all(local("new"));
    prepare(file_list(remote("all.txt")), {Op("DecodeImage")}, local("new"),
            {.keep_bad_samples = true});
  });
}

TEST_F(Urls, PartsKeepTheirStamps) {
  class Own final : public Source {
    int64_t size() const override { return 1; }
    Sample read(int64_t /*index*/) const override { return {}; }
  };
  const auto memory = arrays({{"x", Array::from_bytes("ab")}});
  EXPECT_FALSE(memory->stamp(0));
  EXPECT_FALSE(concat({memory, memory})->reads_storage());

  folder_.write("x.npy", npy("{'descr': '|u1', 'fortran_order': False, 'shape': (2,), }", "ab"));
  const SourcePtr file =
      source_from_spec(Dict{{"type", "Arrays"}, {"fields", Dict{{"x", local("x.npy")}}}});
  const SourcePtr both = concat({subset(memory, {0}), subset(file, {1})});
  EXPECT_FALSE(both->stamp(0));
  EXPECT_EQ(both->stamp(1).value_or(0), file->stamp(1));
  EXPECT_TRUE(both->reads_storage());
  EXPECT_FALSE(concat({file, subset(std::make_shared<Own>(), {0})})->reads_storage());
}

}  // namespace
}  // namespace feedline::test
