// `weft compile`, and what it writes, in C programs and under `weft run`.

#include "runtime/bundle/bundle.h"

#include <doctest/doctest.h>
#include <weft/run_program.h>
#include <weft/tensor_io.h>

#include "runtime/host/processor.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

const fs::path sources = fs::path(WEFT_SOURCE_DIR) / "tests/tools/bundle";

// Its input's name would end a comment and a string.
constexpr const char* scaled_graph = R"({"version": 1, "inputs": ["x */ \"\\"], "outputs": ["y", "sums"],
  "shapes": {"x */ \"\\": ["rows", 3]},
  "nodes": [{"op": "constant", "inputs": [], "outputs": ["c"], "attrs": {"value": [1, 2, 3], "type": "f32"}},
            {"op": "mul", "inputs": ["x */ \"\\", "c"], "outputs": ["y"]},
            {"op": "sum", "inputs": ["y"], "outputs": ["sums"], "attrs": {"axis": 1}}]})";

std::string output_of(const Words& command) {
  const ProgramResult result = run_program(command);
  REQUIRE_MESSAGE(result.succeeded, result.output);
  return result.output;
}

/// Builds a program of programs/ against the bundles dense and scaled.
fs::path build(const Workspace& space, const std::string& source, const Words& flags) {
  Words command = {"cc", "-std=c99", "-Wall", "-Wextra",         "-Werror",
                   "-I", space / "", "-o",    space / "program", sources / "programs" / source};
  command.insert(command.end(), flags.begin(), flags.end());
  output_of(command);
  return space / "program";
}

Words static_libraries(const Workspace& space) {
  return {"-DSTATIC", space / "dense/libdense.a", space / "scaled/libscaled.a", "-lm", "-pthread", "-ldl"};
}

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

TEST_CASE("two bundles serve a C program, statically or not, and weft run") {
  const Workspace space;
  write_file(space / "scaled.json", scaled_graph);
  space.succeeds(
      {"compile", "gemm_relu", "--name", "dense", "--target", "x86-64-v4, x86-64-v3,x86-64-v1", "-o", "dense"});
  space.succeeds({"compile", "scaled.json", "-o", "scaled"});
  const std::vector<Manifest> targets = read_bundle_manifest(space / "dense").targets;
  const int best = __builtin_cpu_supports("avx512vl") ? 0 : __builtin_cpu_supports("avx2") ? 1 : 2;

  const Words shared = {
      "-L", space / "dense", "-ldense", "-L", space / "scaled", "-lscaled", "-Wl,-rpath,$ORIGIN/dense:$ORIGIN/scaled"};
  for (const Words& flags : {static_libraries(space), shared}) {
    const fs::path program = build(space, "several.c", flags);
    CHECK(output_of({program}) == targets.at(best).target + "\n");
    const std::string libraries = output_of({"ldd", program});
    for (const char* library : {"libHalide", "libweft", "nvrtc", "libcuda", "libstdc++", "libfmt"})
      CHECK(!has(libraries, library));
  }
  output_of({"c++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", space / "dense/dense.h"});

  fs::rename(space / "dense", space / "it's \"moved\", <here> $x");
  space.write_random("a.npy", DType::f32, {5, 9});
  space.write_random("b.npy", DType::f32, {9, 70});
  space.succeeds({"run", "it's \"moved\", <here> $x", "-i", "a.npy", "-i", "b.npy", "-o", "bundled.npy"});
  space.succeeds({"run", "gemm_relu", "-i", "a.npy", "-i", "b.npy", "-o", "direct.npy"});
  CHECK(difference({{"output", read_tensor(space / "bundled.npy")}}, {{"output", read_tensor(space / "direct.npy")}},
                   0x1p-20)
            .empty());
  CHECK(has(space.succeeds({"run", "scaled", "--size", "3x11"}), "sums f32[11]"));
  CHECK(has(space.fails({"run", "scaled", "-i", "a.npy"}), "(a.npy) is f32[5, 9], but its axis 1 must be 3"));
  CHECK(has(space.fails({"run", "scaled", "--type", "f16"}), "--type cannot apply"));
  CHECK(has(space.fails({"compile", "blur", "-o", "scaled"}), "holds the bundle scaled"));
}

TEST_CASE("a graph's bundle takes indices as weft graph run does") {
  const Workspace space;
  const Tensor table = space.write_random("table.npy", DType::f32, {5, 3}), ids(DType::i64, {1});
  write_file(space / "look.json", R"({"version": 1, "inputs": ["ids"], "outputs": ["y"], "shapes": {"ids": ["n"]},
    "params": {"table": "table.npy"}, "nodes": [{"op": "gather", "inputs": ["table", "ids"], "outputs": ["y"]}]})");
  space.succeeds({"compile", "look.json", "-o", "look"});
  fs::remove(space / "table.npy");
  CHECK(has(space.succeeds({"run", "look", "--size", "7"}), "f32[7, 3]"));
  ids.set({0}, -2);
  write_tensor(space / "ids.npy", ids);
  space.succeeds({"run", "look", "-i", "ids.npy", "-o", "y.npy"});
  CHECK(read_tensor(space / "y.npy").get({0, 2}) == table.get({3, 2}));
  ids.set({0}, 5);
  write_tensor(space / "ids.npy", ids);
  CHECK(has(space.fails({"run", "look", "-i", "ids.npy"}), "the index 5 is outside"));
}

TEST_CASE("a graph's bundle checks computed indices, and gives an output that is an input") {
  const Workspace space;
  write_file(space / "next.json", R"({"inputs": ["table", "ids"], "outputs": ["ids", "y"], "types": {"ids": "i64"},
    "shapes": {"table": [5], "ids": [1]}, "nodes": [{"op": "add", "inputs": ["ids", "ids"], "outputs": ["twice"]},
    {"op": "gather", "inputs": ["table", "twice"], "outputs": ["y"]}]})");
  space.succeeds({"compile", "next.json", "-o", "next"});
  space.write_random("table.npy", DType::f32, {5});
  const Words run = {"run", "next", "-i", "table.npy", "-i", "ids.npy", "-o", "ids_out=same.npy"};
  const Tensor ids(DType::i64, {1});
  ids.set({0}, 2);
  write_tensor(space / "ids.npy", ids);
  space.succeeds(run);
  CHECK(read_tensor(space / "same.npy").get({0}) == 2);
  ids.set({0}, 3);
  write_tensor(space / "ids.npy", ids);
  CHECK(has(space.fails(run), "node y (gather): the index 6 is outside"));
}

TEST_CASE("a bundle for a processor that this is not says so, in a folder of any name") {
  const Workspace space;
  const std::string target = missing_feature("fma4").empty() ? "avx512_zen5" : "fma4", folder = "a, \"b\" $c/-d";
  fs::create_directories(space / folder);
  space.succeeds({"compile", "blur", "-s", "inline", "--target", "x86-64-linux-" + target, "-o", folder});
  CHECK(has(space.fails({"run", folder}), "this processor lacks " + target));
}

TEST_CASE("CUDA bundles compile with or without a GPU, and run in the caller's contexts if there is one") {
  const Workspace space;
  write_file(space / "scaled.json", scaled_graph);
  space.succeeds({"compile", "gemm", "-s", "gpu_tiled", "--name", "dense", "--target", "cuda", "-o", "dense"});
  space.succeeds({"compile", "scaled.json", "--target", "cuda", "-o", "scaled"});
  CHECK(has(read_file(space / "dense/manifest.json", 1 << 20), R"("cuda_release": 12)"));
  write_file(space / "look.json",
             R"({"inputs": ["table", "ids"], "outputs": ["y"], "shapes": {"table": [5], "ids": [3]},
    "nodes": [{"op": "gather", "inputs": ["table", "ids"], "outputs": ["y"]}]})");
  space.succeeds({"compile", "look.json", "--target", "cuda", "-o", "look"});
  Words libraries = static_libraries(space);
  libraries.insert(libraries.begin(), space / "look/liblook.a");
  CHECK(output_of({build(space, "on_gpu.c", libraries), has_gpu() ? "gpu" : "no_gpu"}).empty());
}

TEST_CASE("a bundle of version 1 still runs") {
  const Workspace space;
  const fs::path sample = sources / "samples/version1";
  fs::create_directory(space / "old");
  fs::copy(sample / "manifest.json", space / "old");
  output_of({"cc", "-shared", "-fPIC", "-Xassembler", "-I", "-Xassembler", sample, "-o", space / "old/libtimes.so",
             sample / "times.c"});
  const Tensor x = space.write_random("x.npy", DType::f32, {4});
  space.succeeds({"run", "old", "-i", "x.npy", "-D", "factor=4", "-o", "y.npy"});
  const Tensor y = read_tensor(space / "y.npy");
  REQUIRE(y.shape() == Shape{3});
  CHECK(y.get({2}) == 4 * x.get({3}));

  const std::string manifest = read_file(sample / "manifest.json", 1 << 16);
  const auto refusal = [&](const std::string& from, const std::string& to) {
    write_file(space / "old/manifest.json", std::string(manifest).replace(manifest.find(from), from.size(), to));
    return space.fails({"run", "old"});
  };
  CHECK(has(refusal("\"version\": 1", "\"version\": 2"), "has version 2"));
  CHECK(has(refusal("\"times\"", "\"../times\""), "no C identifier"));
  CHECK(has(refusal("\"f32\"", "\"f64\""), "is not that of libtimes.so"));
}

TEST_CASE("mistakes leave nothing behind") {
  const Workspace space;
  write_file(space / "scaled.json", scaled_graph);
  write_file(space / "wrong.sched", "blur_z.compute_root();");
  const std::pair<Words, const char*> mistakes[] = {
      {{"blur"}, "-o DIR"},
      {{"blur", "-s", "wrong.sched", "-o", "new/out"}, "blur_z"},
      {{"blur", "-o", "wrong.sched"}, "is not a folder"},
      {{"blur", "--name", "a-b", "-o", "out"}, "cannot name a C function"},
      {{"blur", "--name", "int", "-o", "out"}, "cannot name a C function"},
      {{"blur", "--name", "exp", "-o", "out"}, "the C library has"},
      {{"blur", "--target", "x86-64-v1,x86-64-v3", "-o", "out"}, "would never run"},
      {{"blur", "--target", "x86-64-v3,opencl", "-o", "out"}, "differ in more than their processor"},
      {{"blur", "--target", "arm-64-osx", "-o", "out"}, "cannot be for arm-64-osx"},
      {{"blur", "--fast-math", "-o", "out"}, "--fast-math is for the schedule auto"},
      {{"rms_norm", "-D", "eps=1", "-o", "out"}, "each call of the bundle gives"},
      {{"scaled.json", "-D", "rows=3", "-o", "out"}, "-D is not for a graph"},
  };
  for (auto [arguments, text] : mistakes) {
    arguments.insert(arguments.begin(), "compile");
    const std::string error = space.fails(arguments);
    CHECK_MESSAGE(has(error, text), error);
  }
}

TEST_CASE("PyTorch calls a fused GEMM on its own tensors" * doctest::test_suite("full")) {
  if (!run_program({"sh", "-c", R"("$0" -c "import torch" || false)", WEFT_TORCH_PYTHON}).succeeded) {
    MESSAGE("skipped, for want of PyTorch");
    return;
  }
  const Workspace space;
  space.succeeds({"compile", "gemm_bias_gelu", "-o", "gelu"});
  CHECK(has(output_of({WEFT_TORCH_PYTHON, fs::path(WEFT_SOURCE_DIR) / "apps/examples/torch_bundle/fused_gemm.py",
                       space / "gelu"}),
            "agrees"));
}

}  // namespace
}  // namespace weft::test
