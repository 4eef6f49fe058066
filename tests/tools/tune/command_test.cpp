#include <doctest/doctest.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "tests/support/programs/command.h"
#include "tests/tools/tune/support.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

std::string text_of(const fs::path& path) { return read_file(path, 1 << 24); }

TEST_SUITE_BEGIN("command");

TEST_CASE_FIXTURE(Workspace, "tune searches a file's params, and resumes from a torn log") {
  write_file(*this / "a <b>.sched",
             "// Strips.\nparam strip = 4 in {4, 8, 16};\nfast_math();\nblur_y.split(y, yo, y, strip);\n");
  const std::vector<std::string> command = {"tune",  "blur",     "-s",     "a <b>.sched", "--size",
                                            "64x48", "--budget", "10m",    "-o",          "best.sched",
                                            "--log", "log",      "--html", "page.html",   "--json"};
  const Outcome first = weft(command);
  REQUIRE_MESSAGE(first.status == 0, first.err);
  CHECK(contains(first.out, "\"timed\": 3"));
  CHECK(contains(first.err, "tried, best"));
  CHECK(contains(first.err, "--fast-math keeps it"));
  const std::string best = text_of(*this / "best.sched");
  CHECK(best.starts_with("// Tuned for blur at 64x48 (input f32[48, 64]) on "));
  CHECK(contains(best, "// Strips.\nparam strip = "));
  CHECK(!contains(best, "fast_math"));
  CHECK(contains(text_of(*this / "page.html"), "<circle"));
  CHECK(contains(text_of(*this / "page.html"), "a &lt;b&gt;.sched"));
  succeeds({"compare", "blur", "best.sched", "--size", "64x48"});

  const std::string log = text_of(*this / "log");
  write_file(*this / "log", log.substr(0, log.size() - 20));
  CHECK(contains(succeeds(command), "\"resumed\": 2"));
  // The two that were left are timed afresh, and the torn one is found again.
  CHECK(std::ranges::count(text_of(*this / "log"), '\n') == 6);
  CHECK(contains(fails({"tune", "blur", "-s", "a <b>.sched", "--size", "32x32", "--log", "log"}),
                 "the log of another search"));
}

TEST_CASE_FIXTURE(Workspace, "Ctrl-C leaves the best schedule written") {
  std::vector<std::string> words = {fs::read_symlink("/proc/self/exe").replace_filename("weft"),
                                    "tune",
                                    "blur",
                                    "--size=200x200",
                                    "--budget=1h",
                                    "--no-shipped",
                                    "-o",
                                    *this / "best.sched",
                                    "--log",
                                    *this / "log"};
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  pid_t child = 0;
  REQUIRE(posix_spawn(&child, argv[0], nullptr, nullptr, argv.data(), environ) == 0);
  int status = 0;
  while (!fs::exists(*this / "best.sched")) {
    REQUIRE(waitpid(child, &status, WNOHANG) == 0);
    usleep(10000);
  }
  kill(child, SIGINT);
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WEXITSTATUS(status) == 130);
  CHECK(!contains(text_of(*this / "log"), "\"origin\":\"fastest\""));
  CHECK(!contains(text_of(*this / "log"), "fast_math"));
  succeeds({"compare", "blur", "best.sched", "--size", "200x200"});
}

TEST_CASE_FIXTURE(Workspace, "a budget too short for any timing gives the default, and says so") {
  const Outcome outcome = weft({"tune", "blur", "--size", "64x64", "--budget", "1ms"});
  CHECK(outcome.status == 0);
  CHECK(contains(outcome.err, "only the first guess (fastest)"));
  CHECK(contains(outcome.out, ": not timed."));

  write_file(*this / "mine.sched", "// Mine.");
  CHECK(
      contains(weft({"tune", "blur", "--size", "64x64", "--budget", "1ms", "-o", "mine.sched"}).err, "left as it is"));
  CHECK(text_of(*this / "mine.sched") == "// Mine.");
  // These end while the first guess compiles.
  for (const char* budget : {"0.1s", "0.2s", "0.3s"}) succeeds({"tune", "blur", "--size", "64x64", "--budget", budget});
}

TEST_CASE_FIXTURE(Workspace, "tune refuses mistakes, and writes nothing") {
  for (const char* budget : {"0", "-3s", "soon", "5 days", "nan", ""}) {
    CHECK(contains(fails({"tune", "blur", "--budget", budget}), "--budget"));
  }
  CHECK(contains(fails({"tune", "blur", "-o", "same", "--log", "same"}), "both the schedule and the log"));
  CHECK(contains(fails({"tune", "blur", "-o", "missing/best.sched"}), "missing"));
  CHECK(contains(fails({"tune", "blur", "-s", "root", "--no-shipped"}), "--no-shipped"));
  CHECK(contains(fails({"tune", "blur", "-D", "stirp=3"}), "strip"));
  write_file(*this / "bad.sched", "param n = 4 in 1..1000;\nblur_z.split(y, yo, y, n);\n");
  CHECK(contains(fails({"tune", "blur", "-s", "bad.sched", "--size", "64x64", "-o", "best.sched"}), "bad.sched:2:1"));
}

TEST_CASE_FIXTURE(Workspace, "tune completes a partial schedule for several sizes") {
  const std::string pins = "// Mine.\nblur_y.tile(x, y, xo, yo, xi, yi, 32, 8);\n";
  write_file(*this / "pins.sched", pins);
  succeeds({"tune", "blur", "--pin", "pins.sched", "--size", "64x48", "--size", "300x200", "--budget", "8", "-o",
            "best.sched"});
  const std::string best = text_of(*this / "best.sched");
  CHECK(best.starts_with("// Tuned for blur at 64x48, 300x200 "));
  CHECK(contains(best, pins));
  CHECK(contains(best, "vectorize("));
  succeeds({"compare", "blur", "best.sched", "--size", "37x5"});

  write_file(*this / "pins.sched", "\nblur_y.split(z, zo, zi, 4);\n");
  CHECK(contains(fails({"tune", "blur", "--pin", "pins.sched"}), "pins.sched:2:"));
  CHECK(contains(fails({"tune", "blur", "--pin", "pins.sched", "-o", "pins.sched"}), "this command reads it"));
}

TEST_CASE_FIXTURE(Workspace,
                  "a generator with a schedule for the CPU is tuned for a GPU" * doctest::test_suite("full")) {
  write_file(*this / "twice.cpp", R"(#include <Halide.h>
struct Twice : Halide::Generator<Twice> {
  Input<Buffer<float, 2>> input{"input"};
  Output<Buffer<float, 2>> output{"output"};
  Var x{"x"}, y{"y"};
  void generate() { output(x, y) = 2 * input(x, y); }
  void schedule() { output.parallel(y).vectorize(x, 8); }
};
HALIDE_REGISTER_GENERATOR(Twice, twice))");
  succeeds({"run", "twice.cpp", "--size", "64x48", "--target", "opencl"});
  const std::string best = succeeds({"tune", "twice.cpp", "--size", "64x48", "--target", "opencl", "--budget", "20"});
  CHECK(contains(best, "gpu_"));
  CHECK(!contains(best, "not timed"));
}

TEST_CASE_FIXTURE(Workspace, "graph tune writes a folder that graph run takes") {
  const std::string graph = WEFT_SOURCE_DIR "/bench/graphs/softmax.json";
  write_random("x.npy", DType::f32, {40, 300});
  const std::vector<std::string> command = {"graph",       "tune",  graph,      "-i", "x=x.npy",
                                            "--schedules", "tuned", "--budget", "6"};
  CHECK(contains(succeeds(command), "the timed kernels took "));
  CHECK(contains(succeeds(command), "nothing was left to search"));
  CHECK(weft({"graph", "run", graph, "-i", "x=x.npy", "--schedules", "tuned"}).err.empty());
  CHECK(contains(fails({"graph", "tune", graph, "-i", "x=x.npy"}), "--schedules"));
}

TEST_CASE_FIXTURE(Workspace, "no output replaces the generator, and a built-in's name is no file's") {
  write_file(*this / "a:b.cpp", "// Mine.");
  for (const char* pipeline : {"a:b.cpp", "a:b.cpp:name"}) {
    for (const char* command : {"tune", "export"}) {
      CHECK(contains(fails({command, pipeline, "-o", "./a:b.cpp"}), "this command reads it"));
    }
  }
  write_file(*this / "blur", "");
  succeeds({"tune", "blur", "--size", "64x64", "--budget", "1ms", "-o", "blur"});
}

TEST_SUITE_END();

}  // namespace
}  // namespace weft::test
