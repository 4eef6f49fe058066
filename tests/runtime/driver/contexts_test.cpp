// Weft in a program that has CUDA contexts of its own.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <thread>

#include "runtime/cuda/driver.h"
#include "tests/runtime/driver/machine.h"

namespace weft::test {
namespace {

const emulator::Setup two_gpus{.capabilities = {90, 86}};

void enter_gpu(int device) {
  cuda::Context context = nullptr;
  cuda::driver().primary_context_retain(&context, device);
  cuda::driver().context_push(context);
}

void reset_gpu(int device) { cuda::PlainFunction<int>("cuDevicePrimaryCtxReset_v2")(device); }

std::string current_gpu() {
  int device = 0;
  return cuda::driver().context_get_device.unchecked(&device) == cuda::success ? std::to_string(device) : "none";
}

/// Says where a blur with an intermediate ran, and what is current afterwards.
std::string blur() {
  static const Kernel kernel = compile_for(
      "sm_86", "blur", "blur_x.compute_root().gpu_tile(x, y, xi, yi, 8, 8); blur_y.gpu_tile(x, y, xi, yi, 8, 8);");
  launch_on(kernel, {{"input", {64, 64}}, {"blur_y", {64, 64}}});
  return fmt::format("ran on {}, left {}; ", launches().back().device, current_gpu());
}

TEST_CASE("asking about the GPU changes no context, and settles nothing") {
  CHECK(on_machine(two_gpus, [] {
          const std::string before = fmt::format("{} {} ", has_gpu(), gpu_info().compute_capability);
          const std::string left = current_gpu();
          enter_gpu(1);
          const std::string after = fmt::format(" {} {} ", has_gpu(), gpu_info().compute_capability);
          return before + left + after + blur();
        }) == "true 90 none true 86 ran on 1, left 1; ");
}

TEST_CASE("the library keeps to its first GPU on every thread, and leaves the caller's context") {
  CHECK(on_machine(two_gpus, [] {
          const std::string first = blur();
          enter_gpu(1);
          return first + blur();
        }) == "ran on 0, left none; ran on 0, left 1; ");
  CHECK(on_machine(two_gpus, [] {
          enter_gpu(1);
          std::string text = blur();
          std::thread([&] { text += blur(); }).join();
          return text;
        }) == "ran on 1, left 1; ran on 1, left none; ");
}

TEST_CASE("a bundle's runtime takes the caller's context, or borrows that of the tensors' GPU") {
  CHECK(on_machine(two_gpus, [] {
          cuda::follow_callers_context();
          std::string text;
          {
            const cuda::ContextScope call(1);
            text = blur();
          }
          text += current_gpu() + "; ";
          text += blur();
          enter_gpu(0);
          return text + blur();
        }) == "ran on 1, left 1; none; ran on 1, left none; ran on 0, left 0; ");
  CHECK(on_machine(two_gpus, [] {
          cuda::follow_callers_context();
          enter_gpu(0);
          const cuda::ContextScope call(1);
          return "";
        }) == "the tensors are on GPU 1, but the current CUDA context is on GPU 0");
}

TEST_CASE("kernels run again after a reset of their GPU") {
  for (const bool is_bundle : {false, true}) {
    CAPTURE(is_bundle);
    CHECK(on_machine(two_gpus, [&] {
            if (is_bundle) cuda::follow_callers_context();
            std::string text = blur();
            reset_gpu(0);
            text += blur();
            enter_gpu(0);
            reset_gpu(0);
            return text + blur();
          }) == "ran on 0, left none; ran on 0, left none; ran on 0, left 0; ");
  }
}

TEST_CASE("a worker keeps to the GPU that its host names") {
  CHECK(on_machine(two_gpus, [] {
          cuda::keep_to_device(1);
          return blur();
        }) == "ran on 1, left none; ");
}

TEST_CASE("a driver that is too old counts as no GPU") {
  CHECK(on_machine({.driver_version = 11080}, [] { return has_gpu() ? "found" : gpu_info().name; }) ==
        "no CUDA GPU: the driver is for CUDA 11.8, and Weft needs one for CUDA 12 or later");
}

}  // namespace
}  // namespace weft::test
