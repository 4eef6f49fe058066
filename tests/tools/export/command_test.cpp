#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <nlohmann/json.hpp>

#include "tests/support/programs/command.h"
#include "tests/tools/export/fixtures.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

TEST_CASE("a generator's file runs on several ranks, scalars, a Tuple and parameters") {
  const Workspace workspace;
  const Tensor image = workspace.write_random("image.npy", DType::u8, {7, 13});
  const Tensor weights = workspace.write_random("weights.npy", DType::i8, {13});
  workspace.succeeds({"run", plain("survey"), "-i", "image.npy",      "-i", "weights.npy", "-D", "gain=-2",
                      "-D",  "mode=squared",  "-D", "shift=2",        "-o", "value.npy",   "-o", "pair.1=shifted.npy",
                      "-o",  "rows=rows.npy", "-o", "total=total.npy"});
  const Tensor value = read_tensor(workspace / "value.npy"), shifted = read_tensor(workspace / "shifted.npy");
  double total = 0;
  for (int y = 0; y < 7; ++y) {
    double row = 0;
    for (int x = 0; x < 13; ++x) {
      const double pixel = image.get({y, x});
      const double expected = (pixel * weights.get({x}) * -2 + 7) * pixel;
      CHECK(value.get({y, x}) == expected);
      CHECK(shifted.get({y, x}) == std::floor(pixel / 4));
      row += expected;
    }
    CHECK(read_tensor(workspace / "rows.npy").get({y}) == row);
    total += row;
  }
  CHECK(read_tensor(workspace / "total.npy").get({}) == total);
}

TEST_CASE("a file's generator may have a built-in's name, and -s replaces its schedule wholly") {
  const Workspace workspace;
  const Tensor input = workspace.write_random("in.npy", DType::u16, {40, 21});
  workspace.succeeds({"run", plain("blur"), "-i", "in.npy", "-o", "out.npy"});
  const Tensor output = read_tensor(workspace / "out.npy");
  REQUIRE(output.shape() == Shape{37, 19});
  const auto half = [](double value) { return std::floor(value / 2); };
  const auto across = [&](int x, int y) { return half(input.get({y, x})) + half(input.get({y, x + 2})); };
  for (int y = 0; y < 37; ++y) {
    for (int x = 0; x < 19; ++x) CHECK(output.get({y, x}) == half(across(x, y)) + half(across(x, y + 3)));
  }

  write_file(workspace / "empty.sched", "");
  for (const char* name : {"blur", "histogram"}) {
    const std::string own = workspace.succeeds({"explain", plain(name), "--show", "loops"});
    const std::string replaced = workspace.succeeds({"explain", plain(name), "--show", "loops", "-s", "empty.sched"});
    CHECK(has(own, "parallel"));
    for (const char* word : {"parallel", "vectorized", "across", "intm"}) CHECK_FALSE(has(replaced, word));
    workspace.succeeds({"export", plain(name), "-o", "own.sched"});
    CHECK(workspace.succeeds({"explain", plain(name), "--show", "loops", "-s", "own.sched"}) == own);
  }
}

TEST_CASE("an output that follows no input asks for its size") {
  const Workspace workspace;
  const Tensor input = workspace.write_random("in.npy", DType::u8, {19, 23});
  CHECK(has(workspace.fails({"run", plain("histogram"), "-i", "in.npy"}), "--output-size output="));
  CHECK(has(workspace.fails({"run", plain("histogram"), "-i", "in.npy", "--output-size", "4x4"}), "of rank 1"));
  workspace.succeeds({"run", plain("histogram"), "-i", "in.npy", "--output-size", "256", "-o", "counts.npy"});
  std::vector<int> expected(256);
  for (int i = 0; i < 19 * 23; ++i) ++expected[input.data<std::uint8_t>()[i]];
  const Tensor counts = read_tensor(workspace / "counts.npy");
  CHECK(std::vector<int>(counts.data<int>(), counts.data<int>() + counts.size()) == expected);

  CHECK(has(workspace.fails({"run", plain("pattern"), "--size", "5x3"}), "-D period="));
  workspace.succeeds({"run", plain("pattern"), "--size", "5x3", "-D", "period=7", "-o", "pattern.npy"});
  const Tensor pattern = read_tensor(workspace / "pattern.npy");
  CHECK(pattern.shape() == Shape{3, 5});
  CHECK(pattern.get({2, 4}) == (4 + 3 * 2) % 7);
}

TEST_CASE("list gives the names by which a schedule knows unnamed and like-named Funcs") {
  const Workspace workspace;
  const Json listed = Json::parse(workspace.succeeds({"list", plain("halve"), "--json"}));
  std::map<std::string, std::string> given;
  for (const Json& func : listed["funcs"]) {
    if (func.contains("given_name")) given[func["name"]] = func["given_name"];
  }
  CHECK(given == std::map<std::string, std::string>{{"f0", ""}, {"turned_0", "turned"}, {"turned_1", "turned"}});
  write_file(workspace / "my.sched", "f0.compute_root().parallel(v1); for (auto f : turned) f.compute_root();");
  const std::string loops = workspace.succeeds({"explain", plain("halve"), "-s", "my.sched", "--show", "loops"});
  for (const char* part : {"produce f0", "produce turned_0", "produce turned_1", "parallel v1"})
    CHECK(has(loops, part));
}

TEST_CASE("list refuses an unknown -D, and shows a rank that may be left out") {
  const Workspace workspace;
  CHECK(has(workspace.fails({"list", "blur", "-D", "nope=1"}), "has a parameter nope"));
  CHECK(has(workspace.fails({"list", "-D", "nope=1"}), "has a parameter nope"));
  CHECK(has(workspace.succeeds({"list", "box_chain", "-D", "stages=6"}), "stage_4"));
  CHECK(has(workspace.succeeds({"list", "gemm"}), "a  f32  rank 2 or 3"));
}

TEST_CASE("a faulty generator or command gets an error that names the cause") {
  const Workspace workspace;
  const std::string file = plain("").substr(0, plain("").size() - 1);
  write_file(workspace / "broken.cpp", "int f() { return missing; }\n");
  write_file(workspace / "lost.cpp", "#include \"nowhere.h\"\n");
  write_file(workspace / "none.cpp", "int f() { return 1; }\n");
  write_file(workspace / "partial.cpp", "int g();\nint f() { return g(); }\n");
  write_file(workspace / "throws.cpp", "int value = [] { throw 1; return 1; }();\n");
  write_file(workspace / "empty.sched", "");
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{"list", "broken.cpp"}, "broken.cpp:1:18: error:"},
      {{"list", "lost.cpp"}, "with -I"},
      {{"list", "none.cpp"}, "registers no generator"},
      {{"list", "partial.cpp"}, "uses g(), which it does not define"},
      {{"list", "throws.cpp"}, "crashed or exited"},
      {{"list", "absent.cpp"}, "absent.cpp: there is no such file"},
      {{"list", "empty.sched"}, "not a C++ file"},
      {{"list", "none.cpp", "-I", "absent"}, "no such folder"},
      {{"list", file}, "has several generators"},
      {{"list", plain("blurr")}, "did you mean blur?"},
      {{"list", plain("faulty"), "-D", "fault=abort"}, "crashed or exited"},
      {{"list", plain("faulty"), "-D", "fault=undefined"}, "\"output\""},
      {{"export", plain("faulty"), "-D", "fault=schedule", "-o", "my.sched"}, "replace it with -s"},
      {{"list", plain("survey"), "-D", "mode=cubed"}, "cannot take mode=cubed"},
      {{"run", plain("blur"), "--size", "input=9x9", "--size", "input=8x8"}, "--size is given twice for input"},
      {{"run", plain("blur"), "-s", "fastest"}, "no schedule file 'fastest'"},
      {{"export", plain("blur"), "-D", "nope=1"}, "has a parameter nope"},
      {{"export", plain("blur"), "-o", "absent/my.sched"}, "absent"},
      {{"export", "none.cpp", "-o", "none.cpp"}, "this command reads it"},
      {{"export", "blur", "--auto", "Nobody2000", "-o", "my.sched"}, "no autoscheduler called"},
  };
  for (const auto& [arguments, cause] : cases) {
    const std::string error = workspace.fails(arguments);
    CHECK_MESSAGE(has(error, cause), error);
  }
  workspace.succeeds({"explain", plain("faulty"), "-D", "fault=schedule", "-s", "empty.sched", "--show", "loops"});
}

TEST_CASE("a file is built again only when it or a header changes") {
  const Workspace workspace;
  const auto builds = [&] { return read_file(workspace / "builds", 100).size(); };
  write_file(workspace / "builds", "");
  write_file(workspace / "counting", "#!/bin/sh\ncase \"$*\" in *-MD*) printf . >>builds; esac\nexec c++ \"$@\"\n");
  fs::permissions(workspace / "counting", fs::perms::owner_all);
  setenv("WEFT_CXX", (workspace / "counting").c_str(), 1);

  // With no generator it builds at once, and what it prints on being loaded shows what was built.
  write_file(workspace / "my file.cpp",
             "#include <cstdio>\n#include \"outer.h\"\nint said = std::printf(\"%d\\n\", NUMBER);\n");
  for (const char* folder : {"first", "second $#"}) fs::create_directory(workspace / folder);
  const auto number = [&] {
    return workspace.fails({"list", "my file.cpp", "-I", "first", "-I", "second $#"}).substr(0, 2);
  };
  const auto define = [&](const std::string& header, int value) {
    write_file(workspace / header, "#define NUMBER " + std::to_string(value) + "\n");
  };

  define("second $#/outer.h", 1);
  CHECK(number() == "1\n");
  define("second $#/outer.h", 1);
  CHECK(number() == "1\n");
  CHECK(builds() == 1);
  write_file(workspace / "second $#/outer.h", "#include \"inner.h\"\n");
  define("second $#/inner.h", 2);
  CHECK(number() == "2\n");
  define("second $#/inner.h", 3);
  CHECK(number() == "3\n");
  define("first/outer.h", 4);
  CHECK(number() == "4\n");
  CHECK(builds() == 4);
  fs::remove(workspace / "first/outer.h");
  define("second $#/outer.h", 1);
  CHECK(number() == "1\n");
  CHECK(builds() == 4);

  // The environment's folders count too, and so does a header that is only looked for.
  write_file(workspace / "second $#/outer.h",
             "#if __has_include(<late.h>)\n#include <late.h>\n#else\n#include <system.h>\n#endif\n");
  fs::create_directory(workspace / "system");
  define("system/system.h", 5);
  setenv("CPLUS_INCLUDE_PATH", "absent:system", 1);
  CHECK(number() == "5\n");
  const fs::file_time_type date = fs::last_write_time(workspace / "system/system.h");
  define("system/system.h", 6);
  fs::last_write_time(workspace / "system/system.h", date);
  CHECK(number() == "6\n");
  fs::create_directory(workspace / "absent");
  define("absent/system.h", 7);
  CHECK(number() == "7\n");
  setenv("CPLUS_INCLUDE_PATH", "system", 1);
  CHECK(number() == "6\n");
  define("first/late.h", 8);
  CHECK(number() == "8\n");
  unsetenv("CPLUS_INCLUDE_PATH");

  // A header that changes just after the compiler has read it.
  write_file(workspace / "counting",
             "#!/bin/sh\nc++ \"$@\" && case \"$*\" in *-MD*) echo '#define NUMBER 9' >first/late.h; esac\n");
  CHECK(number() == "8\n");
  CHECK(number() == "9\n");
  unsetenv("WEFT_CXX");
}

}  // namespace
}  // namespace weft::test
