#include <weft/generator_op.h>

#include "dsl/graph/ops/generator_call.h"
#include "tests/graph/ir/helpers.h"
#include "tests/graph/steps/runners.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

const std::vector<TensorType> operands = {f32({2, Dim("h"), 9}), f32({3, 2, 3, 3})};

TEST_CASE("generator ops agree with plain loops in the interpreter, in a Program and in a bundle") {
  for (const GraphRunner& runner : {GraphRunner(interpreted), compiled_for("cpu"), GraphRunner(bundled)}) {
    check_generator_graph(runner(generator_graph()));
  }
}

TEST_CASE("generator ops agree with plain loops on OpenCL" * doctest::test_suite("opencl")) {
  check_generator_graph(compiled_for("opencl")(generator_graph()));
}

TEST_CASE("generator ops compile for CUDA" * doctest::test_suite("full")) {
  CHECK_NOTHROW(compile_for_cuda(generator_graph()));
}

TEST_CASE("a generator op's shapes follow from its signature") {
  register_generator_ops();
  CHECK(to_string(one_node("convolve", operands).type_of("y0")) == "f32[3, h - 2, 7]");
  CHECK(to_string(one_node("convolve", operands, {{"stride", 2}}).type_of("y0")) == "f32[3, (h + 1)//2 - 1, 4]");
}

TEST_CASE("a graph's key follows the Funcs of its generator ops") {
  // One name stands for other Funcs in turn, as it would in two runs of a program that has been edited.
  std::string stride;
  const auto bind = [&](const std::vector<TensorType>&, const Attributes&, const Target&) {
    return graph::GeneratorCall{Algorithm("test_convolve", {.params = {{"stride", stride}}})};
  };
  const auto infer = [](const std::vector<TensorType>& inputs, const Attributes&) { return std::vector{inputs[0]}; };
  graph::register_compiled_op("edited", {infer, [](auto&...) { FAIL("nothing runs"); }}, bind);
  const auto key_with = [&](const char* value) {
    stride = value;
    return one_node("edited", operands).key();
  };
  CHECK(key_with("1") == key_with("1"));
  CHECK(key_with("1") != key_with("2"));
}

TEST_CASE("a generator op is a kernel with a file in the folder of schedules") {
  register_generator_ops();
  const Graph graph = one_node("convolve", operands);
  const TempDir folder;
  const GraphOptions options = {.schedules = folder.path()};
  const Tensors inputs = inputs_for(graph, {{"h", 5}});
  const Program program = compile(graph, options);
  CHECK(program.kernel_count() == 1);
  CHECK(
      same_bits(program.run(inputs).at("y0"), weft::apply("convolve", {inputs.at("x0"), inputs.at("x1")})[0].tensor()));
  CHECK(program.run(inputs_for(graph, {{"h", 2}})).at("y0").shape() == Shape{3, 0, 7});

  const std::filesystem::path file = schedule_files(folder.path()).at(0);
  CHECK(file.filename().string().starts_with("generator_convolve_"));
  CHECK(read_file(file, 1000).find("// Rows in vectors.\nparam lanes = 4;") != std::string::npos);
  write_file(file, "output.unroll(nonsense);");
  CHECK_ERROR(compile(graph, options), (file.filename().string() + ":1:15").c_str());
}

TEST_CASE("a generator op may come from a file, and start its output's coordinates past 0" *
          doctest::test_suite("full")) {
  const TempDir folder;
  write_file(folder.path() / "slope.cpp", R"(#include <Halide.h>
struct Slope : Halide::Generator<Slope> {
  Input<Buffer<float, 1>> x{"x"};
  Output<Buffer<float, 1>> y{"y"};
  void generate() { Var i("i"); y(i) = x(i + 1) - x(i - 1); }
};
HALIDE_REGISTER_GENERATOR(Slope, slope)
)");
  register_op("slope", {.generator = folder.path() / "slope.cpp", .schedules = {ScheduleFile::parse("")}});
  const Graph graph = one_node("slope", {f32({Dim("n")})});
  for (const GraphCall& call : {interpreted(graph), compiled_for("cpu")(graph)}) {
    CHECK(values_of(call({{"x0", make_tensor(DType::f32, {4}, {1, 2, 4, 8})}}).at("y0")) == Values{3, 6});
  }
}

TEST_CASE("mistakes with generator ops are errors") {
  register_generator_ops();
  CHECK_ERROR(register_op("lost", {.generator = "test_convolv"}), "did you mean test_convolve");
  CHECK_ERROR(register_op("lost", {.generator = "test_convolve", .params = {{"strid", "2"}}}), "no parameter strid");
  CHECK_ERROR(one_node("convolve", {operands[0]}), "the number of its inputs is 1");
  CHECK_ERROR(one_node("convolve", {f32({2, 9}), operands[1]}), "the input input must be f32 of rank 3");
  CHECK_ERROR(one_node("convolve", {operands[0], f32({3, 4, 3, 3})}), "axis 1 of the input filter is 4, but must be 2");
  CHECK_ERROR(one_node("convolve", operands, {{"gian", 1.0}}), "unknown attribute gian");
  CHECK_ERROR(one_node("convolve", operands, {{"gain", "loud"}}), "the attribute gain must be of type f32");

  const Graph loose = one_node("convolve", {f32({Dim("c"), 5, 5}), operands[1]});
  for (const GraphCall& call : {interpreted(loose), compiled_for("cpu")(loose)}) {
    CHECK_ERROR(call(inputs_for(loose, {{"c", 3}})), "its axis 1 must be 3");
    CHECK_ERROR(call(inputs_for(loose, {{"c", 0}})), "must not be empty");
  }

  register_op("cpu_only", {.generator = "test_convolve", .schedules = {ScheduleFile::parse("requires cpu;")}});
  register_op("on_host",
              {.generator = "test_convolve", .schedules = {ScheduleFile::parse("output.parallel(c);", "mine")}});
  register_op("half_on_host", {.generator = "test_convolve",
                               .schedules = {ScheduleFile::parse("total.compute_root(); output.gpu_tile(x, xi, 8);")}});
  for (const Target& target : {Target("opencl"), Target("cuda", "sm_80")}) {
    CHECK_ERROR(compile(one_node("cpu_only", operands), {.target = target}), "the op has no schedule that applies");
    CHECK_ERROR(compile(one_node("on_host", operands), {.target = target}), "mine:1:8");
    CHECK_ERROR(compile(one_node("half_on_host", operands), {.target = target}), "leaves total on the CPU");
  }
}

}  // namespace
}  // namespace weft::test
