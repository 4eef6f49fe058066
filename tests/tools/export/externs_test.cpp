#include <doctest/doctest.h>
#include <weft/run_program.h>
#include <weft/tensor_io.h>

#include "tests/support/programs/command.h"
#include "tests/tools/export/fixtures.h"

namespace weft::test {
namespace {

using Words = std::vector<std::string>;

TEST_CASE("extern functions from the generator's file and from a library serve every tool") {
  const Workspace workspace;
  const auto make_library = [&](int factor) {
    write_file(workspace / "triple.c", "int triple(int x) { return x * " + std::to_string(factor) + "; }\n");
    REQUIRE(run_program({"cc", "-c", "-fPIC", "-o", workspace / "triple.o", workspace / "triple.c"}).succeeded);
    REQUIRE(run_program({"ar", "rcs", workspace / "libtriple.a", workspace / "triple.o"}).succeeded);
  };
  const auto command = [](const char* name, Words words) {
    const char* generator = WEFT_SOURCE_DIR "/tests/tools/export/generators/externs.cpp";
    words.insert(words.begin(), {name, generator, "--source", "offset.cpp", "-L", ".", "-ltriple"});
    return words;
  };
  const Tensor input(DType::i32, {37});
  for (int x = 0; x < 37; ++x) input.set({x}, (x * 7919) % 101 - 50);
  write_tensor(workspace / "in.npy", input);
  const auto check_run = [&](const Words& words, int offset, int factor) {
    workspace.succeeds(words);
    const Tensor output = read_tensor(workspace / "out.npy");
    REQUIRE(output.shape() == Shape{37});
    for (int x = 0; x < 37; ++x)
      CHECK(output.get({x}) == (input.get({x}) + offset) * (3 + 2 * (x % 3)) + factor * input.get({x}));
  };
  const Words run = command("run", {"-i", "in.npy", "-o", "out.npy"});

  write_file(workspace / "offset.cpp", "int offset() { return 11; }\n");
  make_library(3);
  check_run(run, 11, 3);
  workspace.succeeds(command("check", {"-i", "in.npy"}));
  CHECK(has(workspace.succeeds(command("explain", {"--size", "37", "--show", "loops"})), "weigh(...)"));
  workspace.succeeds(command("tune", {"-i", "in.npy", "--budget", "1s"}));
  workspace.succeeds(command("compile", {"-o", "bundle"}));
  check_run({"run", "bundle", "-i", "in.npy", "-o", "out.npy"}, 11, 3);

  // A new library leaves the Funcs as they were, and must still give a new kernel.
  make_library(-2);
  check_run(run, 11, -2);
  write_file(workspace / "offset.cpp", "int offset() { return 4; }\n");
  check_run(run, 4, -2);

  write_file(workspace / "my.sched", "weighted.compute_root();");
  CHECK(has(workspace.fails(command("run", {"-i", "in.npy", "-s", "my.sched"})), "add shifted.compute_root();"));
  write_file(workspace / "my.sched", "weighted.compute_root(); shifted.compute_root();");
  check_run(command("run", {"-i", "in.npy", "-o", "out.npy", "-s", "my.sched"}), 4, -2);

  const Words mangled = {"-i", "in.npy", "--target", "host-c_plus_plus_name_mangling"};
  CHECK(has(workspace.succeeds(command("compare", mangled)), "own"));

  const std::string error = workspace.fails(command("run", {"-i", "in.npy", "-D", "function=absent"}));
  CHECK_MESSAGE(has(error, "externs uses absent, which it does not define"), error);
}

TEST_CASE("other sources, shared libraries and flags reach the build of a generator's file") {
  const Workspace workspace;
  // With no generator it builds at once, and what it prints on being loaded shows what was built.
  write_file(workspace / "main.cpp",
             "#include <cstdio>\nextern \"C\" int one(), two();\nint said = std::printf(\"%d\\n\", one() + two());\n");
  write_file(workspace / "one.c", "int one(void) { int class = NUMBER; return class; }\n");
  write_file(workspace / "two.c", "int two(void) { return 20; }\n");
  std::filesystem::create_directory(workspace / "a, b");
  REQUIRE(run_program({"cc", "-shared", "-fPIC", "-o", workspace / "a, b/libtwo.so", workspace / "two.c"}).succeeded);
  const auto said = [&](Words words) {
    words.insert(words.begin(), {"list", "main.cpp", "--source", "one.c", "--cxxflag=-DNUMBER=3"});
    return workspace.fails(words);
  };
  CHECK(said({"-l", "two", "-L", "a, b"}).starts_with("23\n"));
  CHECK(said({"-l", "a, b/libtwo.so"}).starts_with("23\n"));
  CHECK(has(said({}), "uses two, which it does not define"));
  CHECK(has(said({"-l", "two"}), "name the library's folder with -L"));
  CHECK(has(said({"-L", "absent"}), "-L absent: there is no such folder"));
  CHECK(has(said({"--source", "absent.cpp"}), "absent.cpp: there is no such file"));
  CHECK(has(said({"--source", "two.h"}), "neither a C++ nor a C file"));
  CHECK(has(workspace.fails({"list", "blur", "-l", "two"}), "are for a generator's file"));
}

}  // namespace
}  // namespace weft::test
