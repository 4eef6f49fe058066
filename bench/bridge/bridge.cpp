// Lets a Python script call Weft's kernels and graphs on PyTorch's tensors, so that both can be timed in one process.

#include <weft/catalog.h>
#include <weft/compile.h>
#include <weft/dispatch.h>

#include <mutex>
#include <string>

struct BridgeTensor {
  const char* name;
  const char* type;
  void* data;
  std::int64_t rank;
  std::int64_t shape[4], strides[4];
};

namespace {

/// Returns null, or the message of the action's failure.
template <class Action>
const char* attempt(const Action& action) noexcept {
  thread_local std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

weft::Algorithm generate(const char* pipeline, const weft::GeneratorOptions& options) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return weft::Algorithm(pipeline, options);
}

weft::Tensors wrap(const BridgeTensor* tensors, int count, weft::Device device) {
  weft::Tensors wrapped;
  for (const BridgeTensor* each = tensors; each != tensors + count; ++each) {
    wrapped[each->name] = weft::Tensor::wrap(each->data, weft::parse_dtype(each->type).value_or(weft::DType::f32),
                                             {each->shape, each->shape + each->rank},
                                             {each->strides, each->strides + each->rank}, device);
  }
  return wrapped;
}

}  // namespace

extern "C" {

/// `schedule` is a file or a shipped name. The kernel lives as long as the process.
const char* weft_bridge_compile(const char* pipeline, const char* schedule, const char* type, const char* target_name,
                                weft::Kernel** kernel) {
  return attempt([&] {
    const weft::Target target(target_name);
    const weft::Algorithm algorithm =
        generate(pipeline, {.target = target, .type = weft::parse_dtype(type).value_or(weft::DType::f32)});
    const auto named = weft::find_schedule(pipeline, schedule, weft::schedule_context(algorithm, target));
    *kernel = new weft::Kernel(weft::compile(algorithm, named.file, target));
  });
}

const char* weft_bridge_launch(const weft::Kernel* kernel, const BridgeTensor* tensors, int count,
                               weft::Stream stream) {
  return attempt([&] { kernel->launch(wrap(tensors, count, kernel->device()), stream); });
}

/// Compiles a graph's file for the inputs' types and shapes. `schedules` is a folder, or empty for the planned ones.
/// The program lives as long as the process.
const char* weft_bridge_compile_graph(const char* file, const BridgeTensor* inputs, int count, const char* target,
                                      int fast_math, const char* schedules, weft::Program** program) {
  return attempt([&] {
    const weft::Graph graph = weft::read_graph(file).typed_for(wrap(inputs, count, weft::Device::cpu));
    *program = new weft::Program(
        weft::compile(graph, {.target = weft::Target(target), .fast_math = fast_math != 0, .schedules = schedules}));
  });
}

const char* weft_bridge_launch_graph(const weft::Program* program, const BridgeTensor* tensors, int count,
                                     weft::Stream stream) {
  return attempt([&] { program->launch(wrap(tensors, count, program->device()), stream); });
}

/// Allocates the outputs as a caller of `run` would, and drops them.
const char* weft_bridge_run_graph(const weft::Program* program, const BridgeTensor* inputs, int count) {
  return attempt([&] { program->run(wrap(inputs, count, program->device())); });
}

const char* weft_bridge_set_threads(int threads) {
  return attempt([&] { weft::set_thread_count(threads); });
}

}  // extern "C"
