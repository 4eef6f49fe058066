#include "apps/layer/layer.h"

#include <fmt/ranges.h>
#include <weft/catalog.h>
#include <weft/compile.h>
#include <weft/dispatch.h>
#include <weft/profile.h>
#include <weft/progress.h>
#include <weft/suggest.h>
#include <weft/timing.h>
#include <weft/trace.h>

#include <algorithm>
#include <cmath>

namespace weft::layer {
namespace {

constexpr double sampling_seconds = 0.02;

struct Stage {
  std::string name, pipeline;
  std::map<std::string, std::string> params;
};

std::vector<Stage> stages_of(const Settings& settings) {
  const std::map<std::string, std::string> rope = {{"halves", settings.halves ? "true" : "false"}};
  return {{"attn_norm", "rms_norm"},
          {"q", "gemm"},
          {"k", "gemm"},
          {"v", "gemm"},
          {"rope_q", "rope", rope},
          {"rope_k", "rope", rope},
          {"attention", "attention", {{"causal", "true"}}},
          {"out", "gemm"},
          {"ffn_norm", "rms_norm", {{"add_residual", "true"}}},
          {"swiglu", "swiglu"},
          {"down", "gemm"}};
}

void check_stage_names(const Settings& settings) {
  std::vector<std::string> names;
  for (const auto field : {&Stage::name, &Stage::pipeline}) {
    for (const Stage& stage : stages_of(settings)) {
      if (std::ranges::count(names, stage.*field) == 0) names.push_back(stage.*field);
    }
  }
  for (const auto& [name, schedule] : settings.schedules) {
    if (std::ranges::count(names, name) > 0) continue;
    throw Error(Error::bad_argument,
                fmt::format("-s {0}={1}: there is no stage or pipeline called '{0}'", name, schedule),
                suggest(name, names, "names"));
  }
}

void check_tensors(const Tensors& tensors, std::int64_t head_size) {
  const Tensor& x = tensors.at("x");
  if (!is_float(x.type()) || x.type() == DType::f64) {
    throw Error(Error::bad_argument, fmt::format("x is {}, but must be f32, f16 or bf16", describe(x)),
                "--type converts the tensors");
  }
  for (const auto& [name, tensor] : tensors) {
    const int rank = name.ends_with("_norm") ? 1 : 2;
    if (tensor.rank() != rank || tensor.size() == 0) {
      throw Error(fmt::format("{} is {}, but must be a {} that is not empty", name, describe(tensor),
                              rank == 1 ? "vector" : "matrix"));
    }
    if (tensor.type() != x.type()) {
      throw Error(Error::bad_argument, fmt::format("{} is {}, but x is {}", name, describe(tensor), describe(x)),
                  "--type converts the tensors");
    }
  }
  const auto rows = [&](const char* name) { return tensors.at(name).shape()[0]; };
  const std::int64_t width = x.shape()[1];
  const std::map<std::string, Shape> shapes = {{"attn_norm", {width}},
                                               {"ffn_norm", {width}},
                                               {"wq", {rows("wq"), width}},
                                               {"wk", {rows("wk"), width}},
                                               {"wv", {rows("wk"), width}},
                                               {"wo", {width, rows("wq")}},
                                               {"w_gate", {rows("w_gate"), width}},
                                               {"w_up", {rows("w_gate"), width}},
                                               {"w_down", {width, rows("w_gate")}}};
  for (const auto& [name, shape] : shapes) {
    if (tensors.at(name).shape() == shape) continue;
    throw Error(
        Error::bad_argument,
        fmt::format("{} is {}, but must have the shape [{}]", name, describe(tensors.at(name)), fmt::join(shape, ", ")),
        "x is tokens by width, and a matrix is outputs by inputs");
  }
  if (head_size % 2 != 0) throw Error(fmt::format("the head size is {}, but rope needs an even one", head_size));
  for (const char* name : {"wq", "wk"}) {
    if (rows(name) % head_size != 0)
      throw Error(fmt::format("{} has {} rows, not a multiple of the head size {}", name, rows(name), head_size));
  }
  if (rows("wq") % rows("wk") != 0) {
    throw Error(fmt::format("the {} heads of wq are not a multiple of the {} of wk", rows("wq") / head_size,
                            rows("wk") / head_size));
  }
}

Tensors rope_tables(std::int64_t tokens, const Settings& settings) {
  const std::int64_t pairs = settings.head_size / 2;
  const Tensor cos(DType::f32, {tokens, pairs}), sin(DType::f32, {tokens, pairs});
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const double rate = std::pow(settings.rope_base, -static_cast<double>(pair) / static_cast<double>(pairs));
    for (std::int64_t token = 0; token < tokens; ++token) {
      cos.set({token, pair}, std::cos(static_cast<double>(token) * rate));
      sin.set({token, pair}, std::sin(static_cast<double>(token) * rate));
    }
  }
  return {{"cos", cos}, {"sin", sin}};
}

/// Compiles every stage at once, and then runs and times them by name.
class Runner {
 public:
  Runner(const Settings& settings, DType type) : target_(settings.target) {
    for (const Stage& stage : stages_of(settings)) {
      const Algorithm algorithm(stage.pipeline, {.target = target_,
                                                 .types = {{"cos", DType::f32}, {"sin", DType::f32}},
                                                 .ranks = {{"b", 2}},
                                                 .type = type,
                                                 .params = stage.params});
      const ScheduleContext context = schedule_context(algorithm, target_);
      const auto& given = settings.schedules;
      const auto chosen = given.find(given.contains(stage.name) ? stage.name : stage.pipeline);
      const NamedSchedule schedule = chosen == given.end() ? applicable_schedules(stage.pipeline, context).front()
                                                           : find_schedule(stage.pipeline, chosen->second, context);
      compiled_.emplace(stage.name, Compiled{compile(algorithm, schedule.file, target_),
                                             {stage.name, stage.pipeline, schedule.name}});
    }
  }

  /// Returns the stage's inputs and outputs. Any copies that `prepare` makes to change their layout are not timed.
  Tensors run(const std::string& stage, const Tensors& given) {
    auto [kernel, time] = compiled_.at(stage);
    Tensors arguments = kernel.prepare(given);
    kernel.launch(arguments);
    if (kernel.device() == Device::cuda) synchronize();
    time.seconds = time_interleaved({kernel_sampler(kernel, arguments)}, sampling_seconds)[0].seconds;
    time.guarded = has_run_guarded(kernel);
    times.push_back(time);
    return arguments;
  }

  Device device_of(const std::string& stage) const { return compiled_.at(stage).kernel.device(); }

  /// No norm follows the last residual addition to fuse it with, so it runs as a graph of one node.
  Tensor add(const Tensor& a, const Tensor& b) {
    Tracer tracer;
    const TensorType type = {a.type(), {Dim(a.shape()[0]), Dim(a.shape()[1])}};
    const Value first = tracer.input("a", type), second = tracer.input("b", type);
    const Program program = compile(tracer.finish({{"y", first + second}}), {.target = target_});
    const Tensors arguments = program.prepare({{"a", a}, {"b", b}});
    times.push_back({"add", "a graph", "planned", time_run(program, arguments, [] {})});
    return arguments.at("y");
  }

  std::vector<StageTime> times;

 private:
  struct Compiled {
    Kernel kernel;
    StageTime time;
  };

  Target target_;
  std::map<std::string, Compiled> compiled_;
};

}  // namespace

const std::vector<std::string>& tensor_names() {
  static const std::vector<std::string> names = {"x",  "attn_norm", "wq",     "wk",   "wv",
                                                 "wo", "ffn_norm",  "w_gate", "w_up", "w_down"};
  return names;
}

Result run(const Tensors& tensors, const Settings& settings) {
  check_stage_names(settings);
  check_tensors(tensors, settings.head_size);
  const ProgressStep step("running the layer");
  const Tensor& x = tensors.at("x");
  const std::int64_t tokens = x.shape()[0];
  const Tensor eps(DType::f32, {});
  eps.set({}, settings.eps);
  const Tensors tables = rope_tables(tokens, settings);
  Runner runner(settings, x.type());

  const auto matrix = [&](const char* name) { return tensors.at(name).permute({1, 0}); };
  const auto project = [&](const char* stage, const Tensor& in, const char* name) {
    return runner.run(stage, {{"a", in}, {"b", matrix(name)}}).at("output");
  };
  const auto heads = [&](const Tensor& rows) {
    const Shape shape = {1, tokens, rows.shape()[1] / settings.head_size, settings.head_size};
    return rows.dense().reshape(shape).permute({0, 2, 1, 3});
  };
  const auto rope = [&](const char* stage, const Tensor& rows) {
    Tensors given = tables;
    given["x"] = heads(rows);
    return runner.run(stage, given).at("output");
  };

  const Tensor a = runner.run("attn_norm", {{"x", x}, {"gain", tensors.at("attn_norm")}, {"eps", eps}}).at("output");
  const Tensor q = project("q", a, "wq"), k = project("k", a, "wk"), v = project("v", a, "wv");
  const Tensor turned_q = rope("rope_q", q), turned_k = rope("rope_k", k);
  // Attention writes each token's heads side by side, as the next product reads them.
  const Tensor mixed(q.type(), q.shape(), runner.device_of("attention"));
  runner.run("attention", {{"q", turned_q}, {"k", turned_k}, {"v", heads(v)}, {"output", heads(mixed)}});
  const Tensor out = project("out", mixed, "wo");
  const Tensors h =
      runner.run("ffn_norm", {{"x", out}, {"residual", x}, {"gain", tensors.at("ffn_norm")}, {"eps", eps}});
  const Tensor hidden =
      runner.run("swiglu", {{"x", h.at("output")}, {"w_gate", matrix("w_gate")}, {"w_up", matrix("w_up")}})
          .at("output");
  const Tensor y = runner.add(h.at("sum"), project("down", hidden, "w_down"));
  return {y, runner.times};
}

}  // namespace weft::layer
