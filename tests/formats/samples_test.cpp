// Files that a release has read or written. Never change a sample: add one.

#include <weft/schedule.h>

#include "tests/formats/helpers.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

fs::path sample(const char* name) { return fs::path(WEFT_SOURCE_DIR) / "tests/formats/samples" / name; }

/// The ways in which editors save a text of ASCII.
std::vector<std::string> as_saved(const std::string& text) {
  std::string windows = "\xEF\xBB\xBF", old_mac, loose = "\n \n", little = "\xFF\xFE", big = "\xFE\xFF";
  for (const char letter : text) {
    windows += letter == '\n' ? "\r\n" : std::string{letter};
    old_mac += letter == '\n' ? '\r' : letter;
    loose += letter == '\n' ? " \t\n\n\t" : letter == ' ' ? "\t" : std::string{letter};
    little += {letter, '\0'};
    big += {'\0', letter};
  }
  return {windows, old_mac, loose, little, big, text.substr(0, text.size() - 1)};
}

TEST_CASE_FIXTURE(Workspace, "the version 1 schedule means what it says") {
  CHECK(to_string(ScheduleFile::read(sample("version1.sched")).evaluate()) ==
        "blur_y.split(y, yo, yi, 16, GuardWithIf).parallel(yo);\n"
        "auto copy = blur_x.in();\n"
        "blur_x.compute_at(blur_y, yo);\n"
        "copy.compute_at(blur_y, yo);\n"
        "auto blur_y_case = blur_y.specialize(input.dim(0).extent() >= 64);\n"
        "blur_y_case.vectorize(x, 4);\n");
  succeeds({"compare", "blur", sample("version1.sched"), "--size", "70x33"});
}

TEST_CASE_FIXTURE(Workspace, "the schedules that the planner once dumped are still found, and give the answer") {
  fs::copy(sample("planned"), *this / "planned");
  write_random("x.npy", DType::f32, {37, 200});
  write_random("w.npy", DType::f32, {200, 48});
  const auto run_graph = [&](const std::string& flag, const std::string& stem) {
    const Outcome outcome = weft({"graph", "run", sample("planned.json"), flag, "-i", "x.npy", "-i", "w.npy", "-o",
                                  "probabilities=" + stem + "_p.npy", "-o", "hidden=" + stem + "_h.npy"});
    CHECK(outcome.status == 0);
    CHECK_MESSAGE(outcome.err.empty(), outcome.err);  // A file that is not used gets a warning.
  };
  run_graph("--schedules=planned", "actual");
  run_graph("--interpret", "expected");
  check_same(*this / "actual_p.npy", *this / "expected_p.npy");
  check_same(*this / "actual_h.npy", *this / "expected_h.npy");
}

TEST_CASE_FIXTURE(Workspace, "so is that of a layer norm, whose mean has become exact") {
  fs::copy(sample("centring"), *this / "centring");
  const Tensor x(DType::f32, {2, 576});
  std::fill_n(x.data<float>(), x.size(), 12345.678F);
  write_tensor(*this / "x.npy", x);
  const Outcome outcome =
      weft({"graph", "run", sample("centring.json"), "--schedules=centring", "-i", "x.npy", "-o", "y.npy"});
  CHECK_MESSAGE(outcome.err.empty(), outcome.err);
  CHECK(schedule_files(*this / "centring").size() == 1);
  CHECK(read_tensor(*this / "y.npy").get({1, 575}) == 0);
}

TEST_CASE_FIXTURE(Workspace, "so are those of other kernels whose values were refined, and whatever a file holds") {
  fs::copy(sample("refined"), *this / "refined");
  const Words plan = {"graph", "plan", sample("refined.json"), "--target=cuda", "--arch=sm_90", "--schedules=refined"};
  const Outcome outcome = weft(plan);
  CHECK(outcome.status == 0);
  CHECK_MESSAGE(outcome.err.empty(), outcome.err);
  for (const fs::directory_entry& file : fs::directory_iterator(sample("refined"))) {
    const fs::path copy = fs::path("refined") / file.path().filename();
    write_file(*this / copy, "nonsense");
    CHECK(fails(plan).starts_with(copy.string()));
    write_file(*this / copy, text_of(file));
  }
}

TEST_CASE_FIXTURE(Workspace, "so are those of attention with a finite mask, which is now kept") {
  for (const std::string target : {"cpu", "opencl"}) {
    fs::copy(sample("masked") / target, *this / target);
    const Outcome outcome = weft({"graph", "plan", sample("masked.json"), "--target", target, "--schedules", target});
    CHECK(outcome.status == 0);
    CHECK_MESSAGE(outcome.err.empty(), outcome.err);
  }
}

TEST_CASE_FIXTURE(Workspace, "so is one for an i64 file, which was then narrowed, but not under fast math") {
  fs::copy(sample("squares"), *this / "squares");
  const Tensor x(DType::i64, {37});
  std::fill_n(x.data<std::int64_t>(), x.size(), -3'000'000);
  write_tensor(*this / "x.npy", x);
  Words run = {"graph", "run", sample("squares.json"), "--schedules=squares", "-i", "x.npy", "-o", "y.npy"};
  const Outcome outcome = weft(run);
  CHECK_MESSAGE(outcome.err.empty(), outcome.err);
  CHECK(read_tensor(*this / "y.npy").get({36}) == 9e12);
  run.emplace_back("--fast-math");
  CHECK(has(weft(run).err, ".sched is not used"));
}

TEST_CASE_FIXTURE(Workspace, "a file from a later release is refused for its version, whatever else it holds") {
  write_file(*this / "later.sched", "// New.\nversion 2;\n@tiled blur_y;");
  CHECK(fails({"run", "blur", "-s", "later.sched"})
            .starts_with("later.sched:2:9: error: this schedule has version 2, and this Weft reads version 1"));
  write_file(*this / "later.json", R"({"blocks": [], "version": 2})");
  CHECK(has(fails({"graph", "plan", "later.json"}), "the file has version 2, and this Weft reads version 1"));
}

TEST_CASE_FIXTURE(Workspace, "schedules and graphs mean the same however they are saved") {
  const auto check_variants = [&](const char* name, std::vector<std::string> command) {
    command.push_back(sample(name));
    const std::string expected = succeeds(command);
    command.back() = "my copy (2) of " + std::string(name);
    for (const std::string& variant : as_saved(text_of(sample(name)))) {
      write_file(*this / command.back(), variant);
      CHECK(succeeds(command) == expected);
    }
  };
  check_variants("version1.sched", {"explain", "blur", "--show", "loops", "-s"});
  check_variants("planned.json", {"graph", "plan"});
}

}  // namespace
}  // namespace weft::test
