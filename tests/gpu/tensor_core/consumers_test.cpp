// Consumers that are not pointwise: reductions along rows, scatters, and attention's log-sum-exp. The emulator runs
// none of Halide's own kernels, so there each of these passes only if one tensor-core kernel does all the work.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/gpu/tensor_core/cases.h"

namespace weft::test {
namespace {

const std::string on_wgmma = "tensor_core(64, 64, 32, Wgmma)", on_mma_sync = "tensor_core(32, 32, 32, MmaSync)";

Case rows_case(const std::string& form, const std::string& directives, const std::vector<Extents>& sizes) {
  const auto inputs = [=](const Extents& size, DType type) {
    Tensors all = random_tensors(type, {{"a", {2, size.m, size.k}}, {"b", {size.n, size.k}}});
    // A mean far from zero shows a variance that cancels, and a hidden column one that is not neutral.
    const Tensor bias = all["bias"] = Tensor::random(DType::f32, {size.n}, 3);
    for (std::int64_t i = 0; i < size.n; ++i) bias.set({i}, bias.get({i}) + (form == "layer_norm" ? 30 : -30));
    if (form == "softmax" && size.n > 1) bias.set({0}, -HUGE_VAL);
    if (form == "extremes" && size.n > 2) bias.set({1}, NAN);
    std::mt19937 random(4);
    all["label"] =
        integers({size.m}, [&](std::int64_t) { return static_cast<std::int64_t>(random() % (size.n + 2)) - 1; });
    return all;
  };
  return {"reduced", "product." + directives + ";", inputs, sizes, DType::f16, {{"form", form}}, {}};
}

Case scatter_case(const std::string& directives, const std::vector<Extents>& sizes) {
  const auto inputs = [=](const Extents& size, DType type) {
    Tensors all = random_tensors(type, {{"a", {size.m, size.k}}, {"b", {(size.m + 23) / 24, size.k, size.n}}});
    all["gate"] = Tensor::random(DType::f32, {size.m}, 3);
    std::vector<std::int64_t> places(size.m);
    std::iota(places.begin(), places.end(), -3);
    std::ranges::shuffle(places, std::mt19937(5));
    all["place"] = integers({size.m}, [&](std::int64_t i) { return places[i] / 3; });
    return all;
  };
  return {"scattered", "product." + directives + ";", inputs, sizes, DType::bf16, {}, {}};
}

/// m counts queries, n a head's elements and k keys.
Case logged_case(const std::string& directives, const std::vector<Extents>& sizes) {
  const auto inputs = [](const Extents& size, DType type) {
    return random_tensors(type, {{"q", {4, size.m, 16}}, {"k", {2, size.k, 16}}, {"v", {2, size.k, size.n}}});
  };
  return {"logged", "weighted." + directives + ";", inputs, sizes, DType::f16, {}, {}};
}

TEST_SUITE("gathered") {
  TEST_CASE("a loss and a norm, of rows within a tile and across tiles") {
    check_cases({rows_case("loss", on_wgmma, {{70, 203, 24}, {5, 13, 8}}),
                 rows_case("extremes", on_mma_sync, {{9, 77, 8}}),
                 rows_case("layer_norm", on_wgmma, {{70, 200, 24}, {9, 56, 16}})});
  }

  TEST_CASE("a scatter that adds joins the product's kernel, and leaves nothing to the host") {
    const Algorithm algorithm("scattered", {.target = Target("cuda"), .type = DType::bf16});
    const ScheduleFile schedule = ScheduleFile::parse("product." + on_wgmma + ";");
    CHECK(compile(algorithm, schedule, Target("cuda")).device() == Device::cuda);
  }

  TEST_CASE("attention's log-sum-exp as a second output") {
    check_cases({logged_case("flash_attention(64, 32, Wgmma)", {{70, 72, 90}})});
  }
}

TEST_SUITE("full") {
  TEST_CASE("each reduction of rows, in each kind of kernel") {
    const std::vector<Extents> any = {{70, 200, 24}, {33, 77, 17}, {3, 1, 8}, {20, 16, 8}};
    check_cases(
        {rows_case("softmax", on_mma_sync, any), rows_case("extremes", on_mma_sync, any),
         rows_case("layer_norm", on_mma_sync, any),
         rows_case("loss", "tensor_core(128, 48, 32).warp_specialize(PingPong).cluster(1, 2)", any),
         rows_case("softmax", "tensor_core(64, 32, 32).split_k(2)", any),
         logged_case("flash_attention(16, 32, MmaSync).warps(2, FullCol).split_k(2)", {{3, 16, 150}, {21, 13, 7}})});
  }
}

TEST_SUITE("device") {
  TEST_CASE("results that are scattered, and long rows") {
    const std::vector<Extents> any = {{83, 40, 40}, {50, 13, 9}, {2400, 520, 136}, {24, 16, 9000}};
    check_cases({scatter_case("tensor_core()", any), scatter_case(on_mma_sync, any),
                 rows_case("loss", "tensor_core()", {{300, 50257, 72}, {1, 9001, 67}}),
                 rows_case("layer_norm", "tensor_core()", {{3000, 256, 72}, {300, 1032, 136}}),
                 logged_case("flash_attention()", {{1, 64, 9000}, {700, 64, 800}})});
  }
}

}  // namespace
}  // namespace weft::test
