// What `weft.compile` returns calls these, which compile for the arrays that they meet and then run on them.

#include <fmt/ranges.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <weft/describe.h>
#include <weft/dispatch.h>
#include <weft/workload.h>

#include <algorithm>
#include <bit>

#include "dsl/graph/ops/op.h"
#include "dsl/python/arrays.h"
#include "dsl/python/repeats.h"
#include "dsl/tools/catalog/arguments.h"
#include "runtime/support/fail.h"

namespace weft::python {
namespace {

using Names = std::vector<std::string>;
/// A type's name, a shape and strides.
using Layout = std::tuple<std::string, Shape, Shape>;

/// Gives the positional arguments that are numbers, or those that are not, these names in order.
void add_positional(Arrays& arrays, const nb::args& given, bool numbers, const Names& names) {
  std::size_t count = 0;
  for (const nb::handle object : given) {
    if (is_number(object) != numbers) continue;
    if (count == names.size()) {
      throw Error(Error::bad_argument, fmt::format("too many {} are given", numbers ? "numbers" : "arrays"),
                  names.empty() ? "it takes none" : fmt::format("it takes {}", fmt::join(names, ", ")));
    }
    arrays.add(names[count++], object);
  }
}

Arrays arrays_of(const nb::args& positional, const nb::kwargs& named, const InputNames& names) {
  Arrays arrays;
  add_positional(arrays, positional, /*numbers=*/false, names.buffers);
  add_positional(arrays, positional, /*numbers=*/true, names.scalars);
  for (const auto& [name, object] : named) arrays.add(nb::cast<std::string>(name), object);
  return arrays;
}

/// Runs a Kernel or a Program. With `shares_memory` its buffers come from PyTorch, and on a GPU nothing waits.
template <class Compiled>
nb::object call(const Compiled& compiled, Arrays& arrays, const Names& outputs, bool shares_memory) {
  for (const std::string& name : outputs) arrays.require_writable(name);
  const Stream stream = arrays.stream();
  Tensors arguments;
  if (shares_memory) {
    arguments =
        compiled.prepare(arrays.tensors(), [&](const BufferRequest& request) { return arrays.allocate(request); });
    const nb::gil_scoped_release released;
    compiled.launch(arguments, stream);
  } else {
    const nb::gil_scoped_release released;
    if (arrays.device() == Device::cuda) synchronize(stream);
    const auto is_given = [&](const std::string& name) { return arrays.tensors().contains(name); };
    if (std::ranges::none_of(outputs, is_given)) {
      arguments = compiled.run(arrays.tensors());
    } else {
      compiled.launch(arguments = compiled.prepare(arrays.tensors()));
      if (compiled.device() == Device::cuda) synchronize();
    }
  }
  if (outputs.size() == 1) return arrays.result(outputs[0], arguments.at(outputs[0]));
  nb::list results;
  for (const std::string& name : outputs) results.append(arrays.result(name, arguments.at(name)));
  return nb::tuple(results);
}

std::string target_name(const std::optional<std::string>& stated, Device device) {
  return stated.value_or(device == Device::cuda ? "cuda" : "cpu");
}

class PipelineCallable {
 public:
  PipelineCallable(std::string pipeline, WorkloadOptions options, std::optional<std::string> target, std::string arch,
                   ScheduleChoice schedule)
      : pipeline_(std::move(pipeline)),
        options_(std::move(options)),
        target_(std::move(target)),
        arch_(std::move(arch)),
        schedule_(std::move(schedule)),
        inputs_(result_of([&] { return input_names(pipeline_, options_); })) {}

  const Names& inputs() const { return inputs_.buffers; }

  nb::object operator()(const nb::args& positional, const nb::kwargs& named) {
    const CallLayout layout(positional, named);
    if (nb::object results = repeats_.call(layout); results.is_valid()) return results;
    Arrays arrays = arrays_of(positional, named, inputs_);
    const Variant& variant = variant_for(arrays, arrays.device());
    const bool is_on_gpu = variant.kernel.device() == Device::cuda && arrays.device() == Device::cuda;
    nb::object results = call(variant.kernel, arrays, variant.outputs, is_on_gpu);
    repeats_.note(layout, variant.kernel, arrays);
    return results;
  }

  /// The names and types of the scalars, and the names of the outputs.
  std::pair<std::vector<std::pair<std::string, std::string>>, Names> other_arguments() const {
    const Signature arguments = result_of([&] { return signature(Workload(pipeline_, options_).algorithm()); });
    std::vector<std::pair<std::string, std::string>> scalars;
    for (const Argument& argument : arguments) {
      if (argument.kind == Argument::Kind::scalar) scalars.emplace_back(argument.name, to_string(argument.type));
    }
    return {scalars, argument_names(arguments, Argument::Kind::output)};
  }

  /// The outputs that a call would give, for inputs that are only described.
  std::vector<Layout> outputs_for(const std::vector<Layout>& inputs, const nb::dict& scalars, bool on_gpu) {
    alignas(128) static std::byte nowhere;
    const Device device = on_gpu ? Device::cuda : Device::cpu;
    Arrays arrays;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto& [type, shape, strides] = inputs[i];
      arrays.add_default(inputs_.buffers.at(i), Tensor::wrap(&nowhere, type_named(type), shape, strides, device));
    }
    for (const auto& [name, value] : scalars) arrays.add(nb::cast<std::string>(name), value);
    const Variant& variant = variant_for(arrays, device);
    const Tensors arguments = variant.kernel.prepare(arrays.tensors(), [&](const BufferRequest& request) {
      return Tensor::wrap(&nowhere, request.type, request.shape, request.strides, variant.kernel.device());
    });
    std::vector<Layout> outputs;
    for (const std::string& name : variant.outputs)
      outputs.emplace_back(to_string(arguments.at(name).type()), arguments.at(name).shape(),
                           arguments.at(name).strides());
    return outputs;
  }

  /// Compiles for random inputs of the options' type, as the command would.
  void compile_now() const {
    run_long([&] { compile_for(options_, Device::cpu); });
  }

 private:
  struct Variant {
    Kernel kernel;
    Names outputs;
    Tensors defined;     ///< The scalars that the options give.
    bool follows_sizes;  ///< Whether the schedule was chosen for the inputs' sizes.
  };

  Variant compile_for(WorkloadOptions options, Device device) const {
    options.target = Target(target_name(target_, device), arch_);
    const Workload workload(pipeline_, std::move(options));
    const Signature& arguments = signature(workload.algorithm());
    Tensors defined = workload.scalars();
    std::erase_if(defined, [&](const auto& scalar) { return !options_.defines.contains(scalar.first); });
    const NamedSchedule schedule = workload.schedule(schedule_);
    return {workload.compile(schedule), argument_names(arguments, Argument::Kind::output), defined,
            schedule.name == auto_name};
  }

  /// It also adds the scalars that the options give.
  const Variant& variant_for(Arrays& arrays, Device device) {
    const Variant& variant = variant_for(arrays.tensors(), device);
    for (const auto& [name, value] : variant.defined) arrays.add_default(name, value);
    return variant;
  }

  const Variant& variant_for(const Tensors& given, Device device) {
    // All that may choose the algorithm or the schedule: the device, and each input's type, rank and interleaving.
    Shape key = {static_cast<std::int64_t>(device)};
    for (const std::string& name : inputs_.buffers) {
      const auto found = given.find(name);
      if (found == given.end())
        throw Error(Error::bad_argument, fmt::format("the input {} is missing", name),
                    fmt::format("the inputs are {}", fmt::join(inputs_.buffers, ", ")));
      const Tensor& input = found->second;
      key.insert(key.end(), {static_cast<std::int64_t>(input.type()), input.rank(), interleaved_channels(input)});
    }
    if (const auto found = variants_.find(key); found != variants_.end()) return found->second;
    Shape sized = key;
    for (const std::string& name : inputs_.buffers) {
      // A schedule that suits one size suits those within a factor of four.
      for (const std::int64_t extent : given.at(name).shape())
        sized.push_back(std::bit_width<std::uint64_t>(extent) / 2);
    }
    if (const auto found = variants_.find(sized); found != variants_.end()) return found->second;
    WorkloadOptions options = options_;
    options.type.reset();
    for (const std::string& name : inputs_.buffers) options.inputs[name] = given.at(name);
    for (const std::string& name : inputs_.scalars) {
      if (given.contains(name) && !options.defines.contains(name)) options.inputs[name] = given.at(name);
    }
    const Variant variant = result_of([&] { return compile_for(options, device); });
    return variants_.emplace(variant.follows_sizes ? sized : key, variant).first->second;
  }

  const std::string pipeline_;
  const WorkloadOptions options_;
  const std::optional<std::string> target_;
  const std::string arch_;
  const ScheduleChoice schedule_;
  const InputNames inputs_;
  std::map<Shape, Variant> variants_;  ///< The GIL guards it.
  Repeats repeats_;
};

class GraphCallable {
 public:
  GraphCallable(Graph graph, std::optional<std::string> target, std::string arch, bool fast_math,
                const std::string& schedules, bool relaxed_math, DimValues estimates)
      : graph_(std::move(graph)), target_(std::move(target)), arch_(std::move(arch)) {
    options_.fast_math = fast_math;
    options_.relaxed_math = relaxed_math;
    options_.estimates = std::move(estimates);
    options_.schedules = schedules;
    options_.log = log_note;
    for (const GraphInput& input : graph_.parts().inputs) inputs_.buffers.push_back(input.name);
    for (const Node& node : graph_.parts().nodes) {
      if (graph::kind_of(node) == graph::OpKind::scatter) states_.push_back(node.inputs[0]);
    }
  }

  const Names& inputs() const { return inputs_.buffers; }

  nb::object operator()(const nb::args& positional, const nb::kwargs& named) {
    Arrays arrays = arrays_of(positional, named, inputs_);
    for (const std::string& name : states_) arrays.require_writable(name);
    const Program program = program_for(arrays);
    return call(program, arrays, graph_.parts().outputs, arrays.are_pytorchs() && program.device() == arrays.device());
  }

  /// Compiles a typed graph for its stated target, and returns the number of kernels that a call launches.
  int compile_now() { return program_for({}).kernel_count(); }

 private:
  Program program_for(const Arrays& arrays) {
    // What a graph leaves open of its inputs is compiled in.
    Shape key = {static_cast<std::int64_t>(target_ ? Device::cpu : arrays.device())};
    Tensors inputs;
    for (const GraphInput& input : graph_.parts().inputs) {
      if (graph_.is_typed()) break;
      const auto found = arrays.tensors().find(input.name);
      if (found == arrays.tensors().end()) fail(Error::bad_argument, "the input {} is missing", input.name);
      const Tensor& tensor = inputs.insert(*found).first->second;
      key.insert(key.end(), {static_cast<std::int64_t>(tensor.type()), tensor.rank()});
      if (!input.shape) key.insert(key.end(), tensor.shape().begin(), tensor.shape().end());
    }
    if (const auto found = programs_.find(key); found != programs_.end()) return found->second;
    GraphOptions options = options_;
    const Program program = result_of([&] {
      options.target = Target(target_name(target_, arrays.device()), arch_);
      return compile(graph_.is_typed() ? graph_ : graph_.typed_for(inputs), options);
    });
    if (programs_.size() == most_programs) programs_.erase(programs_.begin());
    return programs_.emplace(key, program).first->second;
  }

  static constexpr std::size_t most_programs = 256;

  const Graph graph_;
  const std::optional<std::string> target_;
  const std::string arch_;
  GraphOptions options_;
  InputNames inputs_;
  Names states_;
  std::map<Shape, Program> programs_;  ///< The GIL guards it.
};

}  // namespace

void bind_callables(nb::module_& module) {
  nb::class_<PipelineCallable>(module, "PipelineCallable")
      .def(nb::init<std::string, WorkloadOptions, std::optional<std::string>, std::string, ScheduleChoice>(), nb::arg(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none())
      .def_prop_ro("inputs", &PipelineCallable::inputs)
      .def("other_arguments", &PipelineCallable::other_arguments)
      .def("outputs_for", &PipelineCallable::outputs_for)
      .def("compile_now", &PipelineCallable::compile_now)
      .def("__call__", &PipelineCallable::operator());
  nb::class_<GraphCallable>(module, "GraphCallable")
      .def(nb::init<Graph, std::optional<std::string>, std::string, bool, std::string, bool, DimValues>(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def_prop_ro("inputs", &GraphCallable::inputs)
      .def("compile_now", &GraphCallable::compile_now)
      .def("__call__", &GraphCallable::operator());
}

}  // namespace weft::python
