// Lets a Python script call Weft's kernels on PyTorch's tensors, so that both can be timed in one process.

#include <weft/compile.h>

#include <mutex>
#include <string>

#include "apps/weft/catalog.h"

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

}  // namespace

struct BridgeTensor {
  const char* name;
  const char* type;
  void* data;
  std::int64_t rank;
  std::int64_t shape[4], strides[4];
};

extern "C" {

/// `schedule` is a file or a shipped name. The kernel lives as long as the process.
const char* weft_bridge_compile(const char* pipeline, const char* schedule, const char* type, weft::Kernel** kernel) {
  return attempt([&] {
    const weft::Target target("cuda");
    const weft::Algorithm algorithm =
        generate(pipeline, {.target = target, .type = weft::parse_dtype(type).value_or(weft::DType::f32)});
    const auto named = weft::cli::find_schedule(pipeline, schedule, weft::schedule_context(algorithm, target));
    *kernel = new weft::Kernel(weft::compile(algorithm, named.file, target));
  });
}

const char* weft_bridge_launch(const weft::Kernel* kernel, const BridgeTensor* tensors, int count,
                               weft::Stream stream) {
  return attempt([&] {
    weft::Tensors arguments;
    for (const BridgeTensor* each = tensors; each != tensors + count; ++each) {
      arguments[each->name] = weft::Tensor::wrap(each->data, weft::parse_dtype(each->type).value_or(weft::DType::f32),
                                                 {each->shape, each->shape + each->rank},
                                                 {each->strides, each->strides + each->rank}, weft::Device::cuda);
    }
    kernel->launch(arguments, stream);
  });
}

}  // extern "C"
