#include <HalideRuntime.h>
#include <doctest/doctest.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "runtime/tensor/scalar.h"
#include "tests/runtime/fixtures.h"

namespace weft::test {
namespace {

using doctest::Contains;

bool is_marked(const Tensor& output, const Tensor& input, double gain) {
  if (output.shape() != input.shape()) return false;
  for (std::int64_t y = 0; y < input.shape()[0]; ++y) {
    for (std::int64_t x = 0; x < input.shape()[1]; ++x) {
      for (std::int64_t c = 0; c < input.shape()[2]; ++c) {
        const double expected = gain * std::cbrt(input.get({y, x, c})) + x + 100 * y + 10000 * c;
        if (!(std::abs(output.get({y, x, c}) - expected) < 0.01)) return false;
      }
    }
  }
  return true;
}

bool marks(const Kernel& kernel, const Shape& shape) {
  const Tensor input = Tensor::random(DType::f32, shape, 3);
  return is_marked(kernel.run({{"input", input}}).at("output"), input, 2);
}

Signature one_scalar(DType type) { return {{.name = "n", .kind = Kind::scalar, .type = type}}; }

TEST_CASE("a kernel runs on images of any size") {
  const Kernel kernel = test_kernel("mark", image_signature());
  for (const Shape& shape : {Shape{1, 1, 1}, Shape{3, 5, 1}, Shape{7, 1, 2}, Shape{7, 31, 3}})
    CHECK(marks(kernel, shape));

  const Tensor input = Tensor::random(DType::f32, {3, 5, 2}, 1);
  const Tensors outputs = kernel.run({{"input", input}, {"gain", make_scalar(DType::i64, -5)}});
  CHECK(outputs.size() == 1);
  CHECK(is_marked(outputs.at("output"), input, -5));
}

TEST_CASE("launch refuses arguments that are not prepared") {
  const Kernel kernel = test_kernel("mark", image_signature());
  const Tensors prepared = kernel.prepare({{"input", Tensor(DType::f32, {3, 5})}});
  const auto launch_with = [&](const std::string& name, const Tensor& tensor) {
    Tensors arguments = prepared;
    arguments[name] = tensor;
    kernel.launch(arguments);
  };
  CHECK_THROWS_WITH(launch_with("input", Tensor(DType::u8, {3, 5})), Contains("its type must be f32"));
  CHECK_THROWS_WITH(launch_with("gain", make_scalar(DType::u8, 1)), Contains("its type must be f32"));
  CHECK_THROWS_WITH(launch_with("output", Tensor(DType::f32, {15})), Contains("its rank must be 2 or 3"));
  CHECK_THROWS_WITH(launch_with("input", Tensor(DType::f32, {3, 5, 2})), Contains("the stride of its axis 1 is 2"));
  CHECK_THROWS_WITH(
      launch_with("input", Tensor::wrap(prepared.at("input").data(), DType::f32, {3, 5}, {5, 1}, Device::cuda)),
      "input is f32[3, 5], but it must be on the CPU; prepare the arguments first");
  CHECK_THROWS_WITH(kernel.launch({{"input", prepared.at("input")}}), "gain is missing; prepare the arguments first");
}

TEST_CASE("small sizes go to the guarded variant, which is made once") {
  std::atomic<int> made = 0;
  const auto guarded = [&] {
    if (made++ == 0) throw Error("the compiler failed");
    return test_kernel("mark", image_signature());
  };
  const Kernel kernel = test_kernel("mark_wide", image_signature(), {.guarded = guarded});
  CHECK(marks(kernel, {3, 8, 2}));
  CHECK_THROWS_WITH(marks(kernel, {3, 7, 2}), "the compiler failed");
  CHECK_FALSE(has_run_guarded(kernel));

  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread([&] { right += marks(kernel, {3, 7, 2}); });
  }
  CHECK(right == 4);
  CHECK(made == 2);
  CHECK(has_run_guarded(kernel));
  CHECK_THROWS_WITH(marks(test_kernel("mark_wide", image_signature()), {1, 1, 1}), Contains("no guarded variant"));
}

TEST_CASE("a worker's error reaches the caller, after the compiler has seen it") {
  set_thread_count(4);
  int seen = 0;
  const auto diagnose = [&](int code, const std::string&) { seen = code; };
  const Kernel kernel = test_kernel("fail_in_worker", one_scalar(DType::u8), {.diagnose = diagnose});
  for (int task = 0; task < 64; task += 7) {
    CHECK_THROWS_WITH(kernel.run({{"n", make_scalar(DType::u8, task)}}),
                      "fail_in_worker: Requirement Failed: (x < 5) x is 7");
  }
  CHECK(seen == halide_error_code_requirement_failed);
  CHECK_NOTHROW(kernel.run({{"n", make_scalar(DType::u8, 64)}}));
  set_thread_count(0);
}

TEST_CASE("running out of memory is an Error") {
  const Kernel kernel = test_kernel("scratch", one_scalar(DType::u64));
  CHECK_NOTHROW(kernel.run({{"n", make_scalar(DType::u64, 5e6)}}));
  for (const double bytes : {0x1p55, 0x1p64}) {
    const Error error = error_of([&] { kernel.run({{"n", make_scalar(DType::u64, bytes)}}); });
    CHECK(error.what() == Contains("scratch: Out of memory"));
    CHECK(error.kind() == Error::Kind::bad_input);
  }
}

TEST_CASE("a foreign user context is never read, and its errors go to the program's handler") {
  static std::string heard;
  const halide_error_handler_t before = halide_set_error_handler([](void*, const char* text) { heard = text; });
  CHECK(halide_error_out_of_memory(reinterpret_cast<void*>(1)) == halide_error_code_out_of_memory);
  CHECK(heard.starts_with("Out of memory"));
  halide_set_error_handler(before);
  CHECK(halide_error_requirement_failed(nullptr, "this line is", "expected") == halide_error_code_requirement_failed);
}

TEST_CASE("loads of one path share nothing") {
  const TempDir folder;
  write_kernel(folder.path(),
               {.entry = "count", .signature = {{.name = "n", .kind = Kind::output, .type = DType::i32}}});
  const Kernel first = load_kernel(folder.path());
  CHECK(first.run({}).at("n").get({}) == 1);
  for (int i = 0; i < 5; ++i) CHECK(load_kernel(folder.path()).run({}).at("n").get({}) == 1);
  CHECK(first.run({}).at("n").get({}) == 2);
}

TEST_CASE("a damaged kernel folder is an Error that names the file") {
  const TempDir folder;
  write_kernel(folder.path(), {.entry = "absent"});
  CHECK_THROWS_WITH(load_kernel(folder.path()), Contains("kernel.so: it does not define absent_argv"));
  std::filesystem::resize_file(folder.path() / "kernel.so", 5000);
  CHECK_THROWS_WITH(load_kernel(folder.path()), Contains("kernel.so: not a whole shared library (5000 bytes)"));
  write_file(folder.path() / "manifest.json", "{");
  CHECK_THROWS_WITH(load_kernel(folder.path()), Contains("manifest.json: not a kernel's manifest"));
}

TEST_CASE("a CUDA kernel says when there is no GPU" * doctest::skip(has_gpu())) {
  for (const Device device : {Device::cpu, Device::cuda}) {
    const TempDir folder;
    write_kernel(folder.path(), {"mark", "host-cuda", "mark", image_signature(), device});
    const Error error = error_of([&] { marks(load_kernel(folder.path()), {1, 1, 1}); });
    CHECK(error.what() == Contains("no CUDA GPU: "));
    CHECK(error.kind() == Error::Kind::no_gpu);
  }
}

}  // namespace
}  // namespace weft::test
