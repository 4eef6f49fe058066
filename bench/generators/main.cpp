// Times any generator's file under Weft beside the same generator built by plain Halide.

#include <fmt/format.h>
#include <weft/describe.h>
#include <weft/device.h>
#include <weft/export.h>

#include <CLI/CLI.hpp>

#include "bench/generators/plain_halide.h"
#include "bench/harness/harness.h"
#include "bench/harness/subject.h"
#include "dsl/tools/measure/blank_output.h"
#include "runtime/kernel/kernel_state.h"

namespace weft::bench {
namespace {

Contest contest(const Workload& workload) {
  constexpr Goal goal = time_at_most(1.03);
  const Algorithm& algorithm = workload.algorithm();
  const Kernel own = workload.compile(workload.schedule());
  const Kernel replayed = compile(algorithm, ScheduleFile::parse(export_schedule(workload)), workload.target());
  const Tensors arguments = workload.prepare(own, workload.inputs());
  Tensors expected;
  for (const Argument& argument : signature(algorithm)) {
    if (argument.kind != Argument::Kind::output) continue;
    const Tensor& output = arguments.at(argument.name);
    blank_output(algorithm, output);
    expected.emplace(argument.name, Tensor(output.type(), output.shape()));
  }
  own.launch(arguments);
  for (const auto& [name, tensor] : expected) tensor.copy_from(arguments.at(name));

  const bool on_gpu = workload.target().api() != Target::Api::cpu;
  const auto side_of = [&](const Kernel& kernel) {
    Side side{[=] { kernel.launch(arguments); }};
    if (kernel.device() == Device::cuda) side.wait = [] { synchronize(); };
    return side;
  };
  // Plain Halide's launches cannot be captured in a CUDA graph, so on a GPU every side is timed by a run of launches.
  const auto sampler_of = [launches = on_gpu ? 10 : 1](const Side& side) -> Sampler {
    return [launches, run = host_sampler([=] {
                        for (int i = 0; i < launches; ++i) side.launch();
                        side.wait();
                      })] { return run() / launches; };
  };
  Contest contest{sampler_of(side_of(own))};
  const auto add_peer = [&](const std::string& peer, double epsilon, const Side& side) {
    for (const auto& [name, tensor] : expected) blank_output(algorithm, arguments.at(name));
    side.launch();
    side.deliver();
    for (const auto& [name, tensor] : expected) {
      check_against(peer, tensor.to(DType::f64), arguments.at(name).to(Device::cpu).to(DType::f64), epsilon);
    }
    contest.peers.push_back({peer, sampler_of(side), goal});
  };
  // Plain Halide has other math functions, and one rounding can move a table's index by a step.
  constexpr double step = 0x1p-5;
  add_peer("plain Halide", step, compile_with_plain_halide(algorithm, own, arguments, Runtime::halide));
  if (!on_gpu) {
    add_peer("the same on Weft's runtime", step, compile_with_plain_halide(algorithm, own, arguments, Runtime::weft));
  }
  add_peer("its export", manifest_of(own).epsilon, side_of(replayed));
  return contest;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  // The parts of NAME=VALUE, or of a value alone.
  const auto name_in = [](const std::string& text) {
    return text.substr(0, text.find('=') == std::string::npos ? 0 : text.find('='));
  };
  const auto value_in = [](const std::string& text) { return text.substr(text.find('=') + 1); };
  weft::WorkloadOptions options;
  std::string type, target = "cpu";
  std::vector<std::string> files, sizes, output_sizes, defines;
  CLI::App app("Times generators under Weft and under plain Halide. Other flags are Google Benchmark's.");
  app.add_option("files", files, "Generators' .cpp files")->required();
  app.add_option("--target", target, "cpu, which is the default, or cuda");
  app.add_option("--size", sizes, "The size of the random inputs, or NAME=S of one")->allow_extra_args(false);
  app.add_option("--output-size", output_sizes, "An output's size")->allow_extra_args(false);
  app.add_option("--type", type, "The element type of inputs that leave it open")->check([](const std::string& name) {
    return weft::parse_dtype(name) ? "" : name + " is not a type";
  });
  app.add_option("-D", defines, "NAME=VALUE: a generator parameter or a scalar input")->allow_extra_args(false);
  app.add_option("-I", options.includes, "A folder to search for headers")->allow_extra_args(false);
  app.add_option("--source", options.cxx.sources, "Another file to build with it")->allow_extra_args(false);
  app.add_option("-l", options.cxx.libraries, "A library to link")->allow_extra_args(false);
  app.footer("Example:\n  weft_generators_bench blur_generator.cpp --size 2560x1920");
  app.allow_extras();
  CLI11_PARSE(app, argc, argv);

  options.target = weft::Target(target);
  for (const std::string& text : sizes)
    (name_in(text).empty() ? options.size : options.input_sizes[name_in(text)]) = weft::parse_size(value_in(text));
  if (!type.empty()) options.type = weft::parse_dtype(type);
  for (const std::string& text : output_sizes)
    options.output_sizes.push_back({name_in(text), weft::parse_size(value_in(text))});
  for (const std::string& text : defines) options.defines[name_in(text)] = value_in(text);
  for (const std::string& file : files) {
    weft::bench::add_contest(std::filesystem::path(file).filename(),
                             [=] { return weft::bench::contest(weft::Workload(file, options)); });
  }
  std::vector<std::string> flags = app.remaining();
  std::vector<char*> rest = {argv[0]};
  for (std::string& flag : flags) rest.push_back(flag.data());
  return weft::bench::run_benchmarks(static_cast<int>(rest.size()), rest.data(), [&] {
    if (options.target.api() == weft::Target::Api::cuda) return weft::gpu_info().name;
    return fmt::format("{}, {} threads", options.target.halide(), weft::thread_count());
  });
}
