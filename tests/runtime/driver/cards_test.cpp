// Kernels on other GPUs and drivers than they were compiled for.

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "dsl/kernel/tensor_core/emit/nvrtc.h"
#include "runtime/kernel/kernel_state.h"
#include "tests/runtime/driver/machine.h"

namespace weft::test {
namespace {

/// Says which image ran for a product with one row, and with how much shared memory.
std::string multiply(const emulator::Setup& setup, const std::string& arch, const std::string& schedule) {
  return on_machine(setup, [&] {
    launch_on(compile_for(arch, "gemm", schedule, DType::f16),
              {{"a", {1, 2048}}, {"b", {2048, 32}}, {"output", {1, 32}}}, DType::f16);
    return fmt::format("{} {} KiB", launches().front().from_ptx ? "PTX" : "cubin",
                       launches().front().shared_bytes / 1024);
  });
}

emulator::Setup gpu(int capability, int driver_version = 99000) { return {{capability}, driver_version}; }

TEST_SUITE_BEGIN("cards");

TEST_CASE("a launch takes a kernel that fits the GPU's shared memory, and a cubin where that runs") {
  CHECK(multiply(gpu(80), "sm_80", "tensor_core") == "cubin 144 KiB");
  CHECK(multiply(gpu(86), "sm_80", "tensor_core") == "cubin 48 KiB");
  CHECK(multiply(gpu(90), "sm_80", "tensor_core") == "PTX 144 KiB");
  CHECK(multiply(gpu(120), "sm_80", "tensor_core") == "PTX 48 KiB");
}

TEST_CASE("if none fits, the guarded kernel runs") {
  const std::string deep = "product.tensor_core(64, 64, 64, MmaSync).pipeline(8);";
  CHECK(multiply(gpu(80), "sm_80", deep) == "cubin 128 KiB");
  CHECK(multiply(gpu(89), "sm_80", deep) == "cubin 32 KiB");
}

TEST_CASE("a block gets as much shared memory as the GPU at hand has, and more is refused with the limit") {
  const auto blur = [](int capability) {
    return on_machine(gpu(capability), [] {
      const Kernel kernel = compile_for("sm_80", "blur",
                                        "blur_y.tile(x, y, xi, yi, 256, 126).gpu_blocks(x, y).gpu_threads(xi);"
                                        "blur_x.compute_at(blur_y, x).gpu_threads(x);");
      launch_on(kernel, {{"input", {256, 256}}, {"blur_y", {256, 256}}});
      return fmt::format("{} KiB", launches().back().shared_bytes / 1024);
    });
  };
  CHECK(blur(80) == "128 KiB");
  const std::string message = blur(86);
  CHECK_MESSAGE(
      message.find("needs 131072 bytes of shared memory, and the limit on this GPU is 101376") != std::string::npos,
      message);
}

TEST_CASE("a driver that is older than the kernel's NVRTC is named") {
  const auto [major, minor] = tensor_core::nvrtc_release();
  const int release = 1000 * major + 10 * minor;
  CHECK(multiply(gpu(80, 1000 * major), "sm_80", "tensor_core").starts_with("cubin"));
  CHECK(multiply(gpu(90, release), "sm_80", "tensor_core").starts_with("PTX"));
  // The kernel is in the cache by now, as it would be in a bundle.
  const std::string wanted = fmt::format("for CUDA {}", major);
  for (const emulator::Setup& old : {gpu(80, 1000 * major - 910), gpu(90, release - 10)}) {
    const std::string message = multiply(old, "sm_80", "tensor_core");
    CHECK_MESSAGE(message.find(wanted) != std::string::npos, message);
    CHECK_MESSAGE(message.find("or later") != std::string::npos, message);
  }
}

TEST_CASE("device code can be loaded with no launch, and the first call then loads nothing") {
  const std::string counts = on_machine(gpu(90), [] {
    const Kernel kernel = compile_for("sm_90", "blur", "gpu_tiled");
    load_device_code(kernel);
    const std::string before = fmt::format("{} loaded, {} launched", modules_loaded(), launches().size());
    launch_on(kernel, {{"input", {256, 256}}, {"blur_y", {256, 256}}});
    return fmt::format("{}; {} loaded, {} launched", before, modules_loaded(), launches().size());
  });
  CHECK(counts == "1 loaded, 0 launched; 1 loaded, 1 launched");
}

TEST_SUITE_END;

}  // namespace
}  // namespace weft::test
