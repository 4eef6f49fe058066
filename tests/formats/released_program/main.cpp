// A program written from the manual of release 0.1.0. It must keep compiling and passing as it is, so never edit it.
//
// usage: weft_released_program PHOTOGRAPH SCHEDULES SCRATCH_FOLDER

#include <weft/compile.h>
#include <weft/dispatch.h>
#include <weft/error.h>
#include <weft/passes.h>
#include <weft/schedule_builder.h>
#include <weft/tensor_io.h>
#include <weft/trace.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iostream>
#include <source_location>

using namespace weft;
namespace fs = std::filesystem;

namespace {

int failures = 0;

void expect(bool holds, std::source_location place = std::source_location::current()) {
  if (holds) return;
  std::cerr << place.file_name() << ":" << place.line() << ": this does not hold\n";
  ++failures;
}

bool is_near(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Tensor a = actual.to(DType::f64).dense(), b = expected.to(DType::f64).dense();
  return a.shape() == b.shape() && std::equal(a.data<double>(), a.data<double>() + a.size(), b.data<double>(),
                                              [&](double x, double y) { return std::abs(x - y) <= tolerance; });
}

// The program's own functions and ops, under names that a later Weft is likely to want.
Value sigmoid(const Value& x) { return 1 / (1 + exp(-x)); }
Value minimum(const Value& a, const Value& b) { return -maximum(-a, -b); }
Value min(const Value& a, const Value& b) { return minimum(a, b); }
Value log(const Value& x) { return weft::apply("log", {x})[0]; }
Value cumsum(const Value& x, int axis) { return weft::apply("cumsum", {x}, {{"axis", std::int64_t{axis}}})[0]; }

/// Registers an op that adds `amount` to each element, whatever its name suggests.
void register_adding(const std::string& name, float amount) {
  register_op(name, {.infer = [](const std::vector<TensorType>& inputs, const Attributes&) { return inputs; },
                     .run =
                         [=](const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes&) {
                           std::transform(inputs[0].data<float>(), inputs[0].data<float>() + inputs[0].size(),
                                          outputs[0].data<float>(), [&](float x) { return x + amount; });
                         }});
}

void compile_a_pipeline(const fs::path& photograph, const fs::path& schedules, const fs::path& folder) {
  const Tensor photo = read_tensor(photograph);
  const Algorithm blur("blur", {.type = photo.type()});
  const ScheduleFile file = ScheduleFile::read(schedules / "blur" / "root.sched");
  const Tensor soft = compile(blur, file).run({{"input", photo}}).at("blur_y");
  write_tensor(folder / "soft.png", soft);
  expect(is_near(read_tensor(folder / "soft.png"), soft, 0) && !is_near(soft, photo, 1));

  ScheduleBuilder s(schedule_context(blur, Target()));
  s.func("blur_y").split("y", "yo", "yi", 32).parallel("yo").vectorize("x", "natural_vector_size<float>()");
  const Kernel kernel = compile(blur, s.schedule());
  const Tensors arguments = kernel.prepare({{"input", photo}});
  kernel.launch(arguments, nullptr);
  expect(kernel.device() == Device::cpu && is_near(arguments.at("blur_y"), soft, 0));

  const ScheduleFile with_param = ScheduleFile::parse("param rows = 8;\nblur_y.split(y, yo, yi, rows);");
  const Schedule schedule = with_param.evaluate(schedule_context(blur, Target(), {{"rows", "4"}}));
  expect(to_string(schedule) == "blur_y.split(y, yo, yi, 4);\n");
  expect(std::ranges::count(generator_names(), "blur") == 1 && thread_count() > 0);

  try {
    compile(blur, ScheduleFile::parse("blur_z.compute_root();", "my.sched"));
    expect(false);
  } catch (const Error& error) {
    expect(error.kind() == Error::Kind::bad_input && std::string(error.what()).starts_with("my.sched:1:1: error: "));
  }
}

Value block(const Value& x, const Value& gain, const Value& w) { return x + silu(matmul(rms_norm(x, gain), w)) * 0.5; }

void compile_a_graph(const fs::path& folder) {
  const Tensor x = Tensor::random(DType::f32, {16, 128}, 1), gain = Tensor::random(DType::f32, {128}, 2),
               w = Tensor::random(DType::f32, {128, 128}, 3);
  const Tensor eager = block(x, gain, w).tensor();
  Tracer tracer;
  const Value input = tracer.input("x", {DType::f32, {Dim("tokens"), 128}});
  const Graph graph = tracer.finish({{"y", block(input, tracer.param("gain", gain), tracer.param("w", w))}});
  expect(is_near(interpret(graph, {{"x", x}}).at("y"), eager, 0));
  expect(to_string(graph).starts_with("input x: f32[tokens, 128]\n"));
  expect(Dim("2*tokens + 1").terms() == Dim::Terms{{{}, 1}, {{"tokens"}, 2}});

  write_graph(folder / "block.json", graph);
  expect(read_graph(folder / "block.json").key() == graph.key());
  expect(is_near(interpret(run_passes(graph), {{"x", x}}).at("y"), eager, 1e-3) && run_pass("cse", graph).changes == 0);

  const Program program = compile(graph.typed_for({{"x", x}}), {.target = Target("cpu"), .schedules = folder / "mine"});
  const Tensors arguments = program.prepare({{"x", x}});
  program.launch(arguments, nullptr);
  expect(is_near(arguments.at("y"), eager, 1e-3) && !fs::is_empty(folder / "mine"));

  DispatchOptions options;
  options.fallback_on_error = false;
  options.heuristic = [](const Graph&, const DimValues& dims) {
    return dims.at("tokens") > 8 ? FusionDecision{true, "it is a prompt"} : FusionDecision{false, "it is short"};
  };
  Dispatcher dispatcher(options);
  for (int call = 0; call < 2; ++call) expect(is_near(dispatcher.dispatch(graph, {{"x", x}}).at("y"), eager, 1e-3));
  expect(dispatcher.cache_stats().misses == 1 && dispatcher.cache_stats().hits == 1);
}

void use_ops_of_its_own() {
  register_op("min_max",
              {.infer =
                   [](const std::vector<TensorType>& inputs, const Attributes&) {
                     if (inputs.size() != 1 || inputs[0].type != DType::f32) throw Error("it takes one f32 tensor");
                     return std::vector<TensorType>(2, {DType::f32, {}});
                   },
               .run =
                   [](const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs, const Attributes&) {
                     const float* x = inputs[0].data<float>();
                     const auto [low, high] = std::minmax_element(x, x + inputs[0].size());
                     *outputs[0].data<float>() = *low;
                     *outputs[1].data<float>() = *high;
                   }});
  register_adding("log", 1);
  register_adding("cumsum", 2);
  register_adding("sin", 4);

  Tracer tracer;
  const Value input = tracer.input("x", {DType::f32, {3}});
  const Value added = weft::apply("sin", {cumsum(log(min(input, input * 2)), 0)})[0];
  const Graph graph = tracer.finish({{"high", weft::apply("min_max", {added})[1]}, {"gate", sigmoid(input)}});
  const Tensor x(DType::f32, {3});
  for (int i = 0; i < 3; ++i) x.set({i}, i);
  const Tensors outputs = dispatch(graph, {{"x", x}});
  expect(outputs.at("high").get({}) == 9 && outputs.at("gate").get({0}) == 0.5);

  try {
    weft::apply("min_max", {input, input});
    expect(false);
  } catch (const Error& error) {
    expect(std::string(error.what()).ends_with("it takes one f32 tensor"));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  fs::remove_all(argv[3]);
  fs::create_directories(argv[3]);
  compile_a_pipeline(argv[1], argv[2], argv[3]);
  compile_a_graph(argv[3]);
  use_ops_of_its_own();
  return failures == 0 ? 0 : 1;
}
