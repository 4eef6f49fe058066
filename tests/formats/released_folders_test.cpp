// Folders of schedules that Weft 0.1.0 wrote, under names that hash the kernels' Funcs.

#include <map>

#include "tests/formats/helpers.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

const fs::path samples = fs::path(WEFT_SOURCE_DIR) / "tests/formats/samples";

struct Folder : Workspace {
  const fs::path mine = *this / "mine";

  std::map<std::string, std::string> files() const {
    std::map<std::string, std::string> texts;
    for (const fs::path& file : schedule_files(mine)) texts[file.stem()] = text_of(file);
    return texts;
  }

  Outcome plan(const fs::path& graph, Words flags = {}) const {
    flags.insert(flags.begin(), {"graph", "plan", graph, "--schedules=mine"});
    const Outcome outcome = weft(flags);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome;
  }
};

TEST_CASE_FIXTURE(Folder, "released files keep their names, even if nothing of their text is left") {
  fs::copy(samples / "decoding_cpu", mine);
  for (const auto& [name, text] : files()) write_file(mine / (name + ".sched"), "out0.compute_root();");
  const auto before = files();
  const Outcome outcome = plan(samples / "decoding.json");
  CHECK_MESSAGE(outcome.err.empty(), outcome.err);
  for (const auto& [name, text] : before) CHECK(has(outcome.out, name));
  CHECK(files() == before);
}

TEST_CASE_FIXTURE(Folder,
                  "a released file comes before a planned one under the new name, but not before an edited one") {
  plan(samples / "centring.json");
  const std::string own = files().begin()->first;
  fs::copy(samples / "centring", mine);
  CHECK(has(plan(samples / "centring.json").err, own + ".sched is not used"));
  write_file(mine / (own + ".sched"), "// Mine.\n");
  CHECK(has(plan(samples / "centring.json").err, "reduction_2431cf29a2d1.sched is not used"));
}

// 0.1.0 dropped the addition in this graph, so no hash of today's Funcs gives its files' names.
const fs::path plus_zero = samples / "plus_zero.json";
const std::string for_cpu = "reduction_a3fb0bb240c4";

TEST_CASE_FIXTURE(Folder,
                  "a kernel whose Funcs have changed finds its file by the comment, among those of other targets") {
  fs::copy(samples / "plus_zero", mine);
  const fs::path edited = mine / (for_cpu + ".sched");
  write_file(edited, "// A note.\n" + text_of(edited) + "out0.parallel(row);\n");
  const auto before = files();
  CHECK(has(plan(plus_zero).out, for_cpu));
  CHECK(has(plan(plus_zero, {"--fast-math"}).out, "reduction_8bb033f18f5e"));
  CHECK(has(plan(plus_zero, {"--target=opencl"}).out, "reduction_e9852f23b3d8"));
  CHECK(has(plan(plus_zero, {"--target=cuda", "--arch=sm_90"}).out, "reduction_3808bc51f73d"));

  write_random("x.npy", DType::f32, {5, 300});
  succeeds({"graph", "run", plus_zero, "--interpret", "-i", "x.npy", "-o", "expected.npy"});
  CHECK_FALSE(has(weft({"graph", "run", plus_zero, "--schedules=mine", "-i", "x.npy", "-o", "y.npy"}).err, for_cpu));
  check_same(*this / "y.npy", *this / "expected.npy");
  CHECK(files() == before);
}

TEST_CASE_FIXTURE(Folder, "a released file keeps the lanes of a reduction that a GPU's schedule would now split") {
  std::string graph = text_of(plus_zero);
  write_file(*this / "long.json", graph.replace(graph.find("300"), 3, "300032"));
  std::string text = text_of(samples / "plus_zero/reduction_e9852f23b3d8.sched");
  while (has(text, "300]")) text.replace(text.find("300]"), 3, "300032");
  for (const std::string call : {".unroll(step)", ".unroll(r.x)"}) text.erase(text.find(call), call.size());
  plan("long.json", {"--target=opencl"});
  CHECK(has(files().begin()->second, "rfactor"));
  write_file(mine / "reduction_e9852f23b3d8.sched", text);
  CHECK(has(plan("long.json", {"--target=opencl"}).out, "reduction_e9852f23b3d8"));
}

TEST_CASE_FIXTURE(Folder, "a file that may not be the kernel's is left as it is, and named in a warning") {
  std::string text = text_of(samples / "plus_zero" / (for_cpu + ".sched"));
  fs::create_directory(mine);
  SUBCASE("another fits as well") { write_file(mine / "reduction_0123456789ab.sched", text); }
  SUBCASE("it does not apply") { text += "no_such_func.compute_root();\n"; }
  SUBCASE("it would change the arithmetic") { text += "fast_math();\n"; }
  SUBCASE("it describes another shape") { text.replace(text.find("[5, 300]"), 8, "[6, 300]"); }
  SUBCASE("it has no comment") { text.erase(0, text.find("requires")); }
  write_file(mine / (for_cpu + ".sched"), text);
  CHECK(has(plan(plus_zero).err, for_cpu + ".sched is not used"));
  CHECK(files().at(for_cpu) == text);
}

}  // namespace
}  // namespace weft::test
