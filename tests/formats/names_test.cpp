// Users' names and paths stay text in whatever is generated from them, and on the way to compilers.

#include <fmt/format.h>

#include <cstdlib>

#include "tests/formats/helpers.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Arguments = std::vector<std::string>;

/// Means something to C, HTML, printf, fmt and the shell. It is spelt for a string in C++, a schedule or JSON.
constexpr const char* odd = R"(<odd>\"' */ %s {} $(x)\n#odd\\)";
/// The same for a file's name, and to Make.
constexpr const char* odd_file = "my <odd>\"' %s {} $(x) `y`; #1\\ \t\xC3\xA9";

void check_stays_text(const std::string& generated) {
  CHECK_FALSE(generated.empty());
  CHECK_FALSE(has(generated, "<odd>"));
  CHECK_FALSE(has(generated, "\n#odd"));
}

void check_page(const fs::path& page) {
  CHECK(has(text_of(page), "&lt;odd&gt;"));
  CHECK_FALSE(has(text_of(page), "<odd>"));
}

/// Gives the commands a cache of their own, in a folder with an odd name.
struct OddFolders : Workspace {
  OddFolders() {
    fs::create_directories(*this / odd_file);
    setenv(variable, (*this / odd_file / "cache").c_str(), 1);
  }
  OddFolders(const OddFolders&) = delete;
  OddFolders& operator=(const OddFolders&) = delete;
  ~OddFolders() { setenv(variable, before.c_str(), 1); }

  std::string path(const std::string& name) const { return fmt::format("{0}/{0} {1}", odd_file, name); }

  void write_odd_graph(const std::string& graph) const {
    write_file(*this / graph,
               fmt::format(R"({{"inputs": ["x{0}"], "outputs": ["y{0}"], "shapes": {{"x{0}": ["int", 2]}},
      "params": {{"w{0}": {{"value": [[1, 2], [3, 4]], "type": "f32"}}}},
      "nodes": [{{"op": "matmul", "inputs": ["x{0}", "w{0}"], "outputs": ["t{0}"], "name": "{0}"}},
                {{"op": "relu", "inputs": ["t{0}"], "outputs": ["y{0}"]}}]}})",
                           odd));
  }

  static constexpr const char* variable = "WEFT_CACHE_DIR";
  const std::string before = std::getenv(variable) ? std::getenv(variable) : "";
};

TEST_CASE_FIXTURE(OddFolders, "a schedule's names stay text in C, PTX and HTML") {
  const std::string file = path("s.sched");
  const std::string vars = fmt::format("// <odd> */\nVar xo(\"o{0}\"), xi(\"i{0}\");\n", odd);
  write_file(*this / file, vars + "blur_y.split(x, xo, xi, 8).vectorize(xi); blur_x.compute_at(blur_y, xo);");
  check_stays_text(succeeds({"explain", "blur", "-s", file, "--show", "c"}));
  succeeds({"explain", "blur", "-s", file, "--html", path("one.html")});
  check_page(*this / path("one.html"));
  succeeds({"compare", "blur", file, "--size", "40x9", "--html", path("all.html")});
  check_page(*this / path("all.html"));

  write_file(*this / file, vars + "blur_y.gpu_tile(x, xo, xi, 32);");
  check_stays_text(succeeds({"explain", "blur", "-s", file, "--target", "cuda", "--show", "ptx"}));
}

TEST_CASE_FIXTURE(Workspace, "a message in a schedule is a string in C") {
  write_file(*this / "s.sched",
             fmt::format("blur_y.specialize(input.width() > 64); blur_y.specialize_fail(\"{}\");", odd));
  CHECK(has(succeeds({"explain", "blur", "-s", "s.sched", "--show", "c"}), fmt::format("\"{}\"", odd)));
  CHECK(has(fails({"run", "blur", "-s", "s.sched", "--size", "8x8"}), "<odd>\"' */ %s {} $(x)\n#odd\\"));
}

TEST_CASE_FIXTURE(Workspace, "loops whose names differ only in punctuation stay apart in OpenCL's C") {
  write_file(*this / "s.sched", R"(Var outer("a b"), inner("a-b");
                                   blur_y.split(x, outer, inner, 4).reorder(outer, inner).gpu_tile(y, yo, yi, 4);)");
  const Outcome outcome = weft({"compare", "blur", "s.sched", "--size", "40x9", "--target", "opencl"});
  constexpr int no_device = 3;
  CHECK_MESSAGE((outcome.status == 0 || outcome.status == no_device), outcome.err);
}

TEST_CASE_FIXTURE(OddFolders, "a graph's names stay text in kernels, schedules, pages and files") {
  const std::string graph = path("g.json"), copy = path("copy.json");
  write_odd_graph(graph);
  write_random("x.npy", DType::f32, {5, 2});
  succeeds({"graph", "passes", graph, "-i", "x.npy", "--html", "page.html", "-o", copy});
  check_page(*this / "page.html");
  succeeds({"graph", "run", copy, "-i", "x.npy", "-o", "actual.npy", "--schedules", path("schedules")});
  succeeds({"graph", "run", graph, "-i", "x.npy", "-o", "expected.npy", "--interpret"});
  check_same(*this / "actual.npy", *this / "expected.npy");
  check_stays_text(text_of(schedule_files(*this / path("schedules")).at(0)));
}

TEST_SUITE("full") {
  TEST_CASE_FIXTURE(OddFolders, "a bundle is built among odd paths, and its names stay in their comments and strings") {
    write_odd_graph(path("g.json"));
    succeeds({"compile", path("g.json"), "--name", "dense", "-o", path("bundle")});
    const std::string header = text_of(*this / path("bundle") / "dense.h");
    CHECK(has(header, "x<odd>"));
    CHECK_FALSE(has(header, "*/ %s"));
    CHECK_FALSE(has(header, "\n#odd"));
    write_random("x.npy", DType::f32, {5, 2});
    succeeds({"run", path("bundle"), "-i", "x.npy", "-o", "actual.npy"});
    succeeds({"graph", "run", path("g.json"), "-i", "x.npy", "-o", "expected.npy", "--interpret"});
    check_same(*this / "actual.npy", *this / "expected.npy");
  }

  TEST_CASE_FIXTURE(OddFolders, "the tuner's schedule, log and page hold odd paths and names as text") {
    const std::string given = path("\n#odd.sched"), best = path("best.sched");
    write_file(*this / given, fmt::format("param n = 8 in {{4, 8}}; blur_y.split(x, x, Var(\"{}\"), n);", odd));
    write_random(path("\n#odd.npy"), DType::f32, {32, 32});
    for (int run = 0; run < 2; ++run) {  // The second resumes.
      succeeds({"tune", "blur", "-s", given, "-i", path("\n#odd.npy"), "--budget", "60s", "-o", best, "--log",
                path("log"), "--html", "page.html"});
      check_page(*this / "page.html");
      succeeds({"compare", "blur", best, "--size", "32x32"});
    }
  }

  TEST_CASE_FIXTURE(OddFolders, "a generator's names stay text in CUDA, and its paths reach the compiler whole") {
    const std::string source = path("g.cpp"), headers = path("include\n");
    fs::create_directory(*this / headers);
    write_file(*this / headers / "my header.h", "constexpr float scale = 2;");
    write_file(*this / source, fmt::format(R"(#include <Halide.h>
      #include "my header.h"
      struct Odd : Halide::Generator<Odd> {{
        Input<Buffer<void, 2>> a{{"a"}}, b{{"b"}};
        Output<Buffer<void, 2>> output{{"output"}};
        void generate() {{
          Var n("n{0}"), m("m");
          RDom k(0, a.dim(0).extent(), "k{0}");
          Func product("product"), scaled("scaled{0}");
          product(n, m) += cast<float>(a(k, m)) * cast<float>(b(n, k));
          scaled(n, m) = product(n, m) * scale;
          output(n, m) = cast(a.type(), scaled(n, m));
        }}
      }};
      HALIDE_REGISTER_GENERATOR(Odd, odd))",
                                           odd));
    write_file(*this / path("s.sched"), "product.tensor_core();");
    const Arguments explain = {"explain", source, "-I", headers, "--size", "64x64x64", "--type", "f16"};
    const auto with = [&](Arguments flags) {
      flags.insert(flags.begin(), explain.begin(), explain.end());
      return flags;
    };
    check_stays_text(succeeds(with({"--show", "c"})));
    check_stays_text(succeeds(with({"--show", "cuda", "--target", "cuda", "-s", path("s.sched")})));

    write_file(*this / headers / "my header.h", "#error the header has changed");
    CHECK(has(fails(explain), "the header has changed"));
  }
}

}  // namespace
}  // namespace weft::test
