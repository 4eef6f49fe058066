#include <doctest/doctest.h>
#include <sys/stat.h>
#include <weft/tensor_io.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using doctest::Contains;

class Album : public Workspace {
 protected:
  Album() { fs::create_directory(*this / "in"); }

  void add(const std::string& name, const Shape& shape, DType type = DType::u8) {
    const PictureMetadata metadata{.texts = {{"tEXt", std::string("Comment") + '\0' + name}}};
    write_tensors({{*this / ("in/" + name), "", Tensor::random(type, shape, names_.size()), metadata}});
    names_.push_back(name);
  }

  /// Each result must be the very file that a run on that picture alone gives.
  void check_like_single_runs(const std::string& pipeline, const std::string& folder) const {
    for (const std::string& name : names_) {
      INFO(name);
      succeeds({"run", pipeline, "-i", "in/" + name, "-o", "./" + name});
      CHECK(read_file(*this / folder / name, 1 << 20) == read_file(*this / name, 1 << 20));
    }
    CHECK(std::distance(fs::directory_iterator(*this / folder), {}) == std::ssize(names_));
  }

 private:
  std::vector<std::string> names_;
};

TEST_CASE_FIXTURE(Album, "a folder's pictures of every kind are run, past the files that are bad") {
  add("a.jpg", {37, 53, 3});
  add("b b=.JPEG", {1, 1, 3});
  add("c.jpg", {70, 9});
  add("d.png", {20, 31, 4}, DType::u16);
  add("e.PNG", {90, 101, 3});
  write_file(*this / "in/0 cut.jpg", read_file(*this / "in/a.jpg", 1 << 20).substr(0, 900));
  write_file(*this / "in/empty.png", "");
  write_file(*this / "in/._a.jpg", "what macOS leaves beside a file");
  write_file(*this / "in/notes.txt", "not a picture");
  REQUIRE(mkfifo((*this / "in/pipe.jpg").c_str(), 0600) == 0);

  const Outcome outcome = weft({"run", "blur", "-i", "in", "-o", "out/new", "--json"});
  CHECK(outcome.status == 2);
  CHECK(outcome.err.c_str() == Contains("in/0 cut.jpg: the file is cut off"));
  CHECK(outcome.err.c_str() == Contains("in/empty.png: the file is empty"));
  const auto result = nlohmann::json::parse(outcome.out);
  CHECK(result["pictures"].size() == 5);
  CHECK(result["failures"].size() == 2);
  CHECK(result["skipped"] == nlohmann::json{"in/notes.txt", "in/pipe.jpg"});
  check_like_single_runs("blur", "out/new");
}

TEST_CASE_FIXTURE(Album, "a bundle runs on a folder") {
  add("a.jpg", {37, 53, 3});
  add("b.png", {20, 31, 3});
  succeeds({"compile", "blur", "--type", "u8", "-o", "bundle"});
  CHECK(succeeds({"run", "bundle", "-i", "input=in/", "-o", "blur_y=out"}).starts_with("2 pictures in "));
  check_like_single_runs("bundle", "out");
}

TEST_CASE_FIXTURE(Album, "the quality applies to JPEG files, and is refused without one") {
  add("a.png", {37, 53, 3}, DType::u16);
  CHECK(fails({"run", "blur", "-i", "in", "-o", "out", "--quality", "50"}).c_str() == Contains("only a JPEG file"));
  CHECK(fails({"run", "blur", "-i", "in/a.png", "-o", "a.png", "--quality", "50"}).c_str() == Contains("only a JPEG"));
  CHECK(fails({"run", "blur", "-i", "in/a.png", "-o", "a.jpg", "--quality", "0"}).c_str() == Contains("from 1 to 100"));
  succeeds({"run", "blur", "-i", "in/a.png", "-o", "in/b.jpg", "--quality", "100"});
  succeeds({"run", "blur", "-i", "in", "-o", "low", "--quality", "20"});
  succeeds({"run", "blur", "-i", "in", "-o", "usual"});
  CHECK(fs::file_size(*this / "low/b.jpg") < fs::file_size(*this / "usual/b.jpg"));

  const Tensor deep = read_tensor(*this / "low/a.png"), shallow = read_tensor(*this / "in/b.jpg");
  for (int c = 0; c < 3; ++c) CHECK(std::abs(shallow.get({11, 17, c}) - deep.get({11, 17, c}) / 257) < 5);
}

TEST_CASE_FIXTURE(Album, "a mistake that concerns every picture is said once, and nothing is written") {
  CHECK(fails({"run", "blur", "-i", "in", "-o", "out"}).c_str() == Contains("has no .jpg, .jpeg or .png file"));
  add("a.jpg", {9, 9, 3});
  add("b.jpg", {9, 9});
  fs::create_directory_symlink("in", *this / "link");
  write_file(*this / "bad.cpp", "this is not C++");
  const std::pair<std::vector<std::string>, const char*> mistakes[] = {
      {{"blur", "-o", "link"}, "the results would replace the pictures"},
      {{"blur", "-o", "out.png"}, "is a folder, but -o 'out.png' is not"},
      {{"blur", "-o", ""}, "is a folder, but -o '' is not"},
      {{"blur", "-i", "link", "-o", "out"}, "2 of the inputs are folders"},
      {{"blur", "-s", "none.sched", "-o", "out"}, "none.sched"},
      {{"blur", "-D", "strips=4", "-o", "out"}, "strips"},
      {{"blur", "--profile", "-o", "out"}, "--profile cannot apply"},
      {{"blurr", "-o", "out"}, "blurr"},
      {{"bad.cpp", "-o", "out"}, "this is not C++"}};
  for (auto [words, cause] : mistakes) {
    words.insert(words.begin(), {"run", "-i", "in"});
    CHECK(fails(words).c_str() == Contains(cause));
  }
}

TEST_CASE_FIXTURE(Album, "a result never replaces a picture through a link") {
  add("a.jpg", {9, 9, 3});
  add("b.jpg", {9, 9, 3});
  fs::create_directory(*this / "out");
  fs::create_symlink("../in/b.jpg", *this / "out/a.jpg");
  const std::string before = read_file(*this / "in/b.jpg", 1 << 20);
  const Outcome outcome = weft({"run", "blur", "-i", "in", "-o", "out", "--threads", "1"});
  CHECK(outcome.status == 2);
  CHECK(outcome.err.c_str() == Contains("this command reads it"));
  CHECK(read_file(*this / "in/b.jpg", 1 << 20) == before);
}

}  // namespace
}  // namespace weft::test
