// weft-layer, as a process.

#include <doctest/doctest.h>
#include <weft/tensor_io.h>

#include <cmath>

#include "apps/examples/llama_layer/llama_layer.h"
#include "tests/support/kernels/attention.h"
#include "tests/support/kernels/checked_run.h"
#include "tests/support/kernels/references.h"
#include "tests/support/kernels/stages.h"
#include "tests/support/programs/command.h"

namespace weft::test {
namespace {

const llama::Config config{.width = 72, .query_heads = 6, .kv_groups = 2, .head_size = 16, .ffn = 100, .tokens = 37};

/// Writes the weights to "layer weights.safetensors" and x to x.npy.
Tensors write_layer(const Workspace& folder) {
  Tensors tensors = llama::random_weights(config, 1);
  std::vector<TensorFile> files;
  for (const auto& [name, tensor] : tensors) files.push_back({folder / "layer weights.safetensors", name, tensor});
  write_tensors(files);
  tensors["x"] = folder.write_random("x.npy", DType::f32, {config.tokens, config.width});
  return tensors;
}

Outcome run_layer(const Workspace& folder, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"layer weights.safetensors", "-i", "x=x.npy", "-o", "y.npy"});
  return folder.run("weft-layer", flags);
}

Tensor reference_layer(const Tensors& t, bool halves, double base, double eps) {
  const Tensor cos(DType::f64, {config.tokens, config.head_size / 2}), sin(DType::f64, cos.shape());
  for (std::int64_t token = 0; token < config.tokens; ++token) {
    for (std::int64_t i = 0; i < config.head_size / 2; ++i) {
      const double angle = token / std::pow(base, 2.0 * i / config.head_size);
      cos.set({token, i}, std::cos(angle));
      sin.set({token, i}, std::sin(angle));
    }
  }
  const auto matrix = [&](const char* name) { return t.at(name).permute({1, 0}); };
  const Tensor a = reference_rms_norm(t.at("x"), t.at("attn_norm"), eps);
  const auto heads = [&](const char* name) {
    const Shape shape = {1, config.tokens, t.at(name).shape()[0] / config.head_size, config.head_size};
    return reference_product(a, matrix(name)).reshape(shape).permute({0, 2, 1, 3}).dense();
  };
  const Tensor mixed = reference_attention({{"q", reference_rope(heads("wq"), cos, sin, halves)},
                                            {"k", reference_rope(heads("wk"), cos, sin, halves)},
                                            {"v", heads("wv")}});
  const Tensor rows = mixed.permute({0, 2, 1, 3}).dense().reshape({config.tokens, mixed.size() / config.tokens});
  const Tensor h = reference_sum(t.at("x"), reference_product(rows, matrix("wo")));
  const Tensor hidden =
      reference_swiglu(reference_rms_norm(h, t.at("ffn_norm"), eps), matrix("w_gate"), matrix("w_up"));
  return reference_sum(h, reference_product(hidden, matrix("w_down")));
}

void check_result(const Workspace& folder, const Outcome& outcome, const Tensor& expected, double epsilon = 0x1p-16) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const Tensor y = read_tensor(folder / "y.npy").to(DType::f32);
  CHECK(difference({{"y", y}}, {{"y", expected.to(DType::f32)}}, epsilon) ==
        "");  // NOLINT(readability-container-size-empty)
}

/// The stage's line of the table.
std::string line_of(const Outcome& outcome, const std::string& stage) {
  const std::size_t start = outcome.out.find("\n" + stage + " ");
  REQUIRE(start != std::string::npos);
  return outcome.out.substr(start, outcome.out.find('\n', start + 1) - start);
}

TEST_SUITE("layer") {
  TEST_CASE("the layer agrees with plain loops, under the default schedules and under named ones") {
    const Workspace folder;
    const Tensors tensors = write_layer(folder);
    check_result(folder, run_layer(folder, {"--head-size", "16"}), reference_layer(tensors, false, 10000, 1e-5));

    const Outcome named = run_layer(folder, {"--head-size", "16", "--halves", "--rope-base", "500", "--eps", "0.1",
                                             "-s", "down=packed", "-s", "gemm=naive"});
    check_result(folder, named, reference_layer(tensors, true, 500, 0.1));
    CHECK(line_of(named, "q").find("naive") != std::string::npos);
    CHECK(line_of(named, "down").find("packed") != std::string::npos);
  }

  TEST_CASE("the layer runs on random tensors") {
    const Outcome outcome = Workspace().run("weft-layer", {"--size", "40x128x96", "--kv-heads", "1"});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    CHECK(line_of(outcome, "in all").ends_with("s"));
  }

  TEST_CASE("a random layer that no memory holds is refused") {
    const Outcome outcome = Workspace().run("weft-layer", {"--size", "8x2000000000x8"});
    CHECK(outcome.status == 2);
    CHECK_MESSAGE(outcome.err.find("and this machine has") != std::string::npos, outcome.err);
  }

  TEST_CASE("a mistake in the layer's arguments is named, and nothing is written") {
    const Workspace folder;
    write_layer(folder);
    folder.write_random("wide.npy", DType::f32, {72, 97});
    folder.write_random("half.npy", DType::f16, {72});
    const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes = {
        {{}, "give --head-size"},
        {{"--head-size", "3"}, "needs an even one"},
        {{"--head-size", "64"}, "wq has 96 rows, not a multiple of the head size 64"},
        {{"--head-size", "16", "-i", "wo=wide.npy"}, "wo is f32[72, 97], but must have the shape [72, 96]"},
        {{"--head-size", "16", "-i", "ffn_norm=half.npy"}, "ffn_norm is f16[72], but x is f32[37, 72]"},
        {{"--head-size", "16", "-s", "swiglo=naive"}, "did you mean swiglu?"},
        {{"--head-size", "16", "-s", "attn_norm=roots"}, "did you mean root?"},
        {{"--head-size", "16", "-s", "naive"}, "write -s STAGE=naive"},
        {{"--head-size", "16", "--eps", "-1"}, "--eps -1 must be finite and not negative"}};
    for (const auto& [flags, message] : mistakes) {
      const Outcome outcome = run_layer(folder, flags);
      CHECK(outcome.status == 2);
      CHECK_MESSAGE(outcome.err.find(message) != std::string::npos, outcome.err);
      CHECK(!std::filesystem::exists(folder / "y.npy"));
    }
  }
}

TEST_SUITE("full") {
  TEST_CASE("the layer agrees with plain loops on OpenCL, and in f16") {
    const Workspace folder;
    const Tensor expected = reference_layer(write_layer(folder), false, 10000, 1e-5);
    check_result(folder, run_layer(folder, {"--head-size", "16", "--target", "opencl"}), expected);
    check_result(folder, run_layer(folder, {"--head-size", "16", "--type", "f16"}), expected, 0x1p-7);
  }
}

}  // namespace
}  // namespace weft::test
