#include <doctest/doctest.h>

#include <set>

#include "dsl/tools/measure/agreement.h"
#include "runtime/io/file.h"
#include "tests/graph/dispatch/support.h"
#include "tests/support/schedule_files.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;

const Graph& symbolic_chain() {
  static const Graph graph = chain_graph(Dims{Dim("n"), 19});
  return graph;
}

TEST_CASE("one program serves every value of a symbol, and any strides") {
  const Program program = compile(symbolic_chain());
  CHECK(program.kernel_count() == 1);
  CHECK(program.device() == Device::cpu);
  for (std::int64_t n = 1; n < 40; ++n) {
    const Tensors inputs = chain_inputs({n * n % 37 + 1, 19});
    check_outputs(program.run(inputs), symbolic_chain(), inputs);
  }
  const Tensor row = Tensor::random(DType::f32, {19}, 3);
  const Tensors strided = {{"a", Tensor::random(DType::f32, {19, 7}, 1).permute({1, 0})},
                           {"b", Tensor::wrap(row.data<float>() + 18, DType::f32, {7, 19}, {0, -1})}};
  check_outputs(program.run(strided), symbolic_chain(), strided);
}

TEST_CASE("a program refuses inputs that do not fit, warm or not") {
  const Program program = compile(symbolic_chain());
  const Tensors good = chain_inputs();
  program.run(good);
  const auto with = [&](const std::string& name, const Tensor& tensor) {
    Tensors inputs = good;
    inputs[name] = tensor;
    return error_of([&] { program.run(inputs); });
  };
  CHECK(contains(with("b", Tensor(DType::f32, {6, 19})), "with n = 5"));
  CHECK(contains(with("b", Tensor(DType::f64, {5, 19})), "is f64[5, 19]"));
  CHECK(contains(with("b", Tensor::wrap(nullptr, DType::f32, {5, 19}, {19, 1})), "has no elements"));
  CHECK(contains(with("y", good.at("a")), "has no input"));
  CHECK(contains(error_of([&] { program.run({{"a", good.at("a")}}); }), "is missing"));
  const Tensor huge = Tensor::wrap(good.at("a").data(), DType::f32, {std::int64_t{1} << 31, 19}, {0, 1});
  CHECK(contains(error_of([&] { program.run({{"a", huge}, {"b", huge}}); }), "at most 2147483647"));
  CHECK(contains(error_of([] { compile(chain_graph()); }), "typed_for"));
}

TEST_CASE("launch fills the prepared outputs, and copies nothing") {
  const Program program = compile(symbolic_chain());
  Tensors given = chain_inputs();
  given["b"] = Tensor::random(DType::f32, {19, 5}, 2).permute({1, 0});
  const Tensors inputs = given;
  CHECK(contains(error_of([&] { program.launch(given); }), "prepare the arguments first"));
  CHECK(contains(error_of([&] { program.launch(chain_inputs()); }), "the output y is missing"));

  given["y"] = Tensor(DType::f32, {5, 19});
  const Tensors arguments = program.prepare(given);
  CHECK(arguments.at("a").data() == given.at("a").data());
  poison(given.at("y"));
  program.launch(arguments);
  check_outputs({{"y", given.at("y")}}, symbolic_chain(), inputs);

  given["y"] = Tensor(DType::f32, {4, 19});
  CHECK(contains(error_of([&] { program.prepare(given); }), "must be f32[5, 19]"));
  given["y"] = inputs.at("b");
  CHECK(contains(error_of([&] { program.prepare(given); }), "y must be dense"));

  Tensors in_place = arguments;
  in_place["y"] = arguments.at("a");
  CHECK(contains(error_of([&] { program.launch(in_place); }), "y is written, and overlaps a"));
  CHECK(contains(error_of([&] { program.prepare(in_place); }), "y is written, and overlaps a"));
}

TEST_CASE("floats at an odd address are read where they lie") {
  const Program program = compile(symbolic_chain());
  const Tensors inputs = chain_inputs();
  const Tensor& a = inputs.at("a");
  std::vector<std::byte> file(a.size() * sizeof(float) + 3);
  std::copy_n(a.data<std::byte>(), file.size() - 3, file.begin() + 3);
  Tensors given = inputs;
  given["a"] = Tensor::wrap(file.data() + 3, a.type(), a.shape(), a.strides());
  CHECK(program.prepare(given).at("a").data() == given.at("a").data());
  check_outputs(program.run(given), symbolic_chain(), inputs);
}

TEST_CASE("outputs share memory with nothing") {
  const Tensor weight = Tensor::random(DType::f32, {4, 3}, 7).permute({1, 0});
  const Graph graph({.inputs = {{"x", DType::f32, Dims{3, 4}}, {"unread", DType::i32, Dims{}}},
                     .params = {{"w", weight}},
                     .nodes = {{"add", {"x", "w"}, {"sum"}},
                               {"reshape", {"sum"}, {"flat"}, {{"shape", Dims{12}}}},
                               {"transpose", {"sum"}, {"turned"}},
                               {"transpose", {"x"}, {"x_turned"}}},
                     .outputs = {"sum", "flat", "turned", "x_turned", "x", "w"}});
  const Tensors inputs = {{"x", Tensor::random(DType::f32, {3, 4}, 1)}, {"unread", Tensor::random(DType::i32, {}, 1)}};
  const Program program = compile(graph);
  CHECK(program.kernel_count() == 1);

  const Tensors first = program.run(inputs);
  check_outputs(first, graph, inputs);
  std::set<void*> addresses = {inputs.at("x").data(), weight.data()};
  for (const auto& [name, output] : first) {
    CHECK(addresses.insert(output.data()).second);
    poison(output);
  }
  check_outputs(program.run(inputs), graph, inputs);

  Tensors arguments = program.prepare(inputs);
  program.launch(arguments);
  arguments.erase("unread");
  check_outputs(arguments, graph, inputs);
}

TEST_CASE("of indices that are sliced and split, only those that are used are checked") {
  const Graph graph({.inputs = {{"table", DType::f32, Dims{5, 3}}, {"ids", DType::i32, Dims{Dim("n"), 2}}},
                     .nodes = {{"transpose", {"ids"}, {"rows"}},
                               {"split", {"rows"}, {"unused", "row"}},
                               {"slice", {"row"}, {"tail"}, {{"axis", 1}, {"start", -2}}},
                               {"gather", {"table", "tail"}, {"picked"}}},
                     .outputs = {"picked"}});
  const Program program = compile(graph);
  std::int32_t ids[] = {9, 9, 9, -5, 9, 4};
  const Tensors inputs = {{"table", Tensor::random(DType::f32, {5, 3}, 1)},
                          {"ids", Tensor::wrap(ids, DType::i32, {3, 2}, {2, 1})}};
  check_outputs(program.run(inputs), graph, inputs);
  ids[5] = 7;
  const std::string expected = error_of([&] { interpret(graph, inputs); });
  CHECK(error_of([&] { program.run(inputs); }) == expected);

  const Graph fixed({.inputs = {{"table", DType::f32, Dims{5, 3}}},
                     .params = {{"ids", inputs.at("ids")}},
                     .nodes = {{"reshape", {"ids"}, {"flat"}, {{"shape", -1}}},
                               {"slice", {"flat"}, {"odd"}, {{"start", 3}, {"step", 2}}},
                               {"gather", {"table", "odd"}, {"picked"}}},
                     .outputs = {"picked"}});
  CHECK(error_of([&] { compile(fixed, {.passes = {}}); }) == expected);
}

TEST_CASE("a gather's indices are checked as the interpreter checks them") {
  const Graph graph({.inputs = {{"table", DType::f32, Dims{Dim("rows"), 3}}, {"ids", DType::i32, Dims{4}}},
                     .nodes = {{"reshape", {"ids"}, {"square"}, {{"shape", Dims{2, 2}}}},
                               {"gather", {"table", "square"}, {"picked"}, {{"axis", std::int64_t{0}}}}},
                     .outputs = {"picked"}});
  const Program program = compile(graph);
  std::int32_t ids[] = {0, -5, 4, 2};
  const Tensors inputs = {{"table", Tensor::random(DType::f32, {5, 3}, 1)},
                          {"ids", Tensor::wrap(ids, DType::i32, {4}, {1})}};
  check_outputs(program.run(inputs), graph, inputs);
  for (const std::int32_t wrong : {5, -6}) {
    ids[3] = wrong;
    const std::string expected = error_of([&] { interpret(graph, inputs); });
    CHECK(error_of([&] { program.run(inputs); }) == expected);

    GraphParts parts = graph.parts();
    parts.inputs = {{"table", DType::f32, Dims{5, 3}}};
    parts.params["ids"] = inputs.at("ids");
    CHECK(error_of([&] { compile(Graph(parts)); }) == expected);
  }
}

TEST_CASE("a folder of schedules is filled, read back and checked") {
  const TempDir parent;
  std::string warnings;
  const GraphOptions options{.schedules = parent.path() / "new folder",
                             .log = [&](const std::string& line) { warnings += line; }};
  compile(symbolic_chain(), options);
  const std::vector<fs::path> files = schedule_files(options.schedules);
  REQUIRE(files.size() == 1);
  const std::string planned = read_file(files[0], 1 << 20);

  write_file(files[0], "// All inline.\n");
  check_outputs(compile(symbolic_chain(), options).run(chain_inputs()), symbolic_chain(), chain_inputs());
  CHECK(read_file(files[0], 1 << 20) == "// All inline.\n");
  CHECK(warnings.empty());

  write_file(files[0], "\n\nno_such_func.compute_root();\n");
  CHECK(contains(error_of([&] { compile(symbolic_chain(), options); }), files[0].string() + ":3:1"));

  fs::rename(files[0], options.schedules / "renamed.sched");
  compile(symbolic_chain(), options);
  CHECK(contains(warnings, "renamed.sched is not used"));
  CHECK(read_file(files[0], 1 << 20) == planned);

  CHECK(contains(error_of([&] { compile(symbolic_chain(), {.schedules = files[0]}); }), "as a folder of schedules"));
}

}  // namespace
}  // namespace weft::test
