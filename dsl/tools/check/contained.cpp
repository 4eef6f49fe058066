#include "dsl/tools/check/contained.h"

#include <HalideRuntime.h>
#include <weft/describe.h>

#include <cstdlib>
#include <cstring>

#include "dsl/kernel/compile/cached.h"
#include "dsl/kernel/compile/compile_job.h"
#include "dsl/kernel/compile/reference.h"
#include "dsl/tools/measure/blank_output.h"
#include "runtime/kernel/binding.h"
#include "runtime/kernel/kernel_state.h"
#include "runtime/tensor/shape.h"

namespace weft {

WEFT_WIRE_FIELDS(AddressRange, name, start, end)
WEFT_WIRE_FIELDS(ContainedRunner::Launched, outputs, guarded)

namespace {

using Subject = ContainedRunner::Subject;

/// What the worker keeps between the jobs of a check.
struct Subjects {
  Algorithm algorithm;
  Schedule schedule;
  Target target;
  Kernel kernel = compile(algorithm, schedule, target);
  Kernel reference = compile_reference(algorithm);
  std::map<Subject, std::vector<Tensors>> runs;  ///< The arguments of each launch.
};

void load_subjects(std::any& kept, const Algorithm& algorithm, const Schedule& schedule, const Target& target,
                   const std::filesystem::path& own_cache) {
  if (is_worker_process()) poison_allocations();
  if (!own_cache.empty()) {
    use_cache(own_cache);
    compile_guarded_variant(compile(algorithm, schedule, target));
  }
  kept = Subjects{algorithm, schedule, target};
}

std::vector<AddressRange> prepare_runs(std::any& kept, const Tensors& inputs) {
  auto& subjects = std::any_cast<Subjects&>(kept);
  std::vector<AddressRange> buffers;
  const auto add_run = [&](Subject subject, const Kernel& kernel, Edge edge) {
    Tensors arguments = blank_arguments(subjects.algorithm, kernel, inputs);
    // To touch a guard page ends the process, which only a worker can afford.
    if (kernel.device() == Device::cpu && is_worker_process()) {
      arguments = against_guard_pages(kernel, arguments, edge);
      for (const auto& [name, tensor] : arguments) buffers.push_back(address_range(name, tensor));
    }
    subjects.runs[subject].push_back(std::move(arguments));
  };
  subjects.runs.clear();
  add_run(Subject::kernel, subjects.kernel, Edge::front);
  if (subjects.target.api() == Target::Api::cpu) add_run(Subject::kernel, subjects.kernel, Edge::back);
  add_run(Subject::reference, subjects.reference, Edge::back);
  return buffers;
}

ContainedRunner::Launched launch_runs(std::any& kept, Subject subject) {
  const auto& subjects = std::any_cast<Subjects&>(kept);
  // A kernel remembers that it has fallen back to its guarded variant, so each size loads its own.
  const Kernel kernel = subject == Subject::reference ? subjects.reference
                                                      : compile(subjects.algorithm, subjects.schedule, subjects.target);
  ContainedRunner::Launched launched;
  for (const Tensors& arguments : subjects.runs.at(subject)) {
    kernel.launch(arguments);
    if (kernel.device() == Device::cuda) synchronize();
    Tensors& outputs = launched.outputs.emplace_back();
    for (const Argument& argument : signature(subjects.algorithm)) {
      if (argument.kind == Argument::Kind::output) outputs[argument.name] = arguments.at(argument.name);
    }
  }
  launched.guarded = has_run_guarded(kernel);
  return launched;
}

/// Its pages are not touched, and it is dense in Halide's order, so that few kernels need a copy.
Tensor lazy_zeros(const Argument& input, const Shape& shape) {
  const std::shared_ptr<void> memory(std::calloc(checked_bytes(input.type, shape), 1), std::free);
  const int rank = static_cast<int>(shape.size());
  Shape strides(rank, 1);
  for (int d = 1; d < rank; ++d) {
    const int inner = axis_of(input, rank, d - 1);
    strides[axis_of(input, rank, d)] = strides[inner] * shape[inner];
  }
  return Tensor::wrap(memory.get(), input.type, shape, strides, Device::cpu, memory);
}

void launch_both(std::any& kept, const std::map<std::string, Shape>& shapes, const Tensors& scalars) {
  const auto& subjects = std::any_cast<Subjects&>(kept);
  Tensors inputs = scalars;
  for (const Argument& buffer : signature(subjects.algorithm)) {
    if (!shapes.contains(buffer.name)) continue;
    const Shape& shape = shapes.at(buffer.name);
    inputs[buffer.name] =
        buffer.kind == Argument::Kind::input ? lazy_zeros(buffer, shape) : shape_only(buffer.type, shape);
  }
  for (const Kernel& kernel : {subjects.kernel, subjects.reference}) kernel.run(inputs);
}

JobLimits limits_of_run(double seconds) { return {seconds, compile_limits().bytes}; }

}  // namespace

ContainedRunner::ContainedRunner(const Algorithm& algorithm, const Schedule& schedule, const Target& target)
    : worker_(options_to_run(algorithm, target)) {
  // Without a cache, each size would compile the kernel again, and that would count against its limit on time.
  if (!is_cached(algorithm, schedule, target)) own_cache_.emplace();
  worker_.run<load_subjects>({}, algorithm, schedule, target, own_cache_ ? own_cache_->path() : "");
}

void ContainedRunner::prepare(const Tensors& inputs) {
  buffers_ = worker_.run<prepare_runs>({}, inputs);
  worker_.count_memory_from_now();
}

ContainedRunner::Launched ContainedRunner::launch(Subject subject, double seconds) try {
  return worker_.run<launch_runs>(limits_of_run(seconds), subject);
} catch (const WorkerFailure& failure) {
  const std::string overrun = describe_overrun(failure.fault().address, buffers_);
  if (overrun.empty()) throw;
  throw WorkerFailure(failure.code(), failure.cause() + " on touching memory " + overrun, failure.fault());
}

void ContainedRunner::try_shapes(const std::map<std::string, Shape>& shapes, const Tensors& scalars, double seconds) {
  worker_.run<launch_both>(limits_of_run(seconds), shapes, scalars);
}

Tensors blank_arguments(const Algorithm& algorithm, const Kernel& kernel, const Tensors& inputs) {
  Tensors arguments = kernel.prepare(inputs);
  for (const Argument& argument : signature(algorithm)) {
    if (argument.kind == Argument::Kind::output) blank_output(algorithm, arguments.at(argument.name));
  }
  return arguments;
}

void poison_allocations() {
  halide_set_custom_malloc([](void* user_context, std::size_t bytes) {
    void* memory = halide_default_malloc(user_context, bytes);
    return memory != nullptr ? std::memset(memory, 0xFF, bytes) : nullptr;
  });
}

}  // namespace weft
