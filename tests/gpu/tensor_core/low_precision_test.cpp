// Operands of one byte, and operands that are decoded from stored integers.

#include <doctest/doctest.h>

#include <array>

#include "tests/gpu/tensor_core/cases.h"

namespace weft::test {
namespace {

using enum DType;

const std::string few_rows = "tensor_core(16, 32, 256, MmaSync).warps(4)",
                  one_row_each = "tensor_core(8, 32, 256, MmaSync).warps(4).pipeline(3)",
                  many_rows = "tensor_core(32, 64, 128, Wgmma)";

struct Format {
  std::string name;
  DType codes;
  int per_32;  ///< The codes that hold 32 weights, rounded up.
  std::optional<DType> scales = std::nullopt;
};

const std::vector<Format> formats = {
    {"nibbles", u8, 16}, {"halves", u8, 16, f16}, {"zero_points", u8, 16}, {"offsets", u8, 16}, {"signed", u8, 16, f32},
    {"table", u8, 16},   {"levels", u8, 8},       {"five_bits", u8, 16},   {"tens", u32, 4},    {"blocks", u8, 18},
    {"across", i32, 32}, {"by_row", u8, 32},      {"bytes", i8, 32},       {"bytes", e4m3, 32}};

Case decoded_case(const Format& format, DType type, const std::string& directives, const std::vector<Extents>& sizes,
                  const std::string& epilogue = "") {
  const DType scales = format.scales.value_or(type);
  const auto inputs = [=](const Extents& size, DType) {
    const std::int64_t runs = (size.k + 63) / 64 * 2;
    const bool is_across = format.name == "across";
    Tensors all = {
        {"a", Tensor::random(type, {size.m, size.k}, 1)},
        {"codes",
         Tensor::random(format.codes, is_across ? Shape{size.k, size.n} : Shape{size.n, runs * format.per_32}, 2)},
        {"scales", Tensor::random(scales, is_across ? Shape{runs, size.n} : Shape{size.n, 2 * runs}, 3)},
        {"zeros", Tensor::random(u8, {size.n, 4 * runs}, 4)},
        {"table", Tensor::random(f32, {16}, 5)}};
    all["group"] = integers({}, [&](std::int64_t) { return size.n % 2 == 0 ? 96 : 24; });
    return all;
  };
  return {.generator = "decoded",
          .schedule = "product." + directives + ";",
          .inputs = inputs,
          .sizes = sizes,
          .type = type,
          .params = {{"format", format.name}, {"epilogue", epilogue}},
          .ranks = {},
          .types = {{"codes", format.codes}, {"scales", scales}}};
}

Case bytes_case(const std::string& form, DType a, DType b, const std::string& directives,
                const std::vector<Extents>& sizes) {
  const auto inputs = [=](const Extents& size, DType) {
    const std::int64_t blocks = size.k / 32 + 1;
    return Tensors{{"a", Tensor::random(a, {size.m, size.k}, 1)},
                   {"b", Tensor::random(b, form == "transposed" ? Shape{size.k, size.n} : Shape{size.n, size.k}, 2)},
                   {"a_scale", Tensor::random(f32, {size.m, blocks}, 3)},
                   {"b_scale", Tensor::random(f32, {size.n, blocks}, 4)}};
  };
  return {.generator = "bytes",
          .schedule = "product." + directives + ";",
          .inputs = inputs,
          .sizes = sizes,
          .type = a,
          .params = {{"form", form}},
          .ranks = {},
          .types = {{"b", b}}};
}

Case fast(Case each) {
  each.stays_fast = true;
  return each;
}

TEST_SUITE("low_precision") {
  TEST_CASE("four-bit weights, on both instructions") {
    check_cases({fast(decoded_case(formats[0], bf16, few_rows, {{3, 40, 608}})),
                 fast(decoded_case(formats[1], bf16, one_row_each, {{1, 40, 1376}, {8, 24, 96}, {7, 8, 4832}})),
                 fast(decoded_case(formats[2], f16, many_rows, {{35, 72, 288}}))});
  }

  TEST_CASE("8-bit integers are exact, and 8-bit floats take scales for blocks") {
    check_cases({fast(bytes_case("integers", u8, i8, "tensor_core(64, 32, 64, Wgmma).split_k(2)", {{70, 40, 208}})),
                 fast(bytes_case("blocks", e4m3, e5m2, "tensor_core(128, 32, 128, Wgmma).warps(4)",
                                 {{70, 136, 304}, {70, 40, 1296}}))});
  }
}

TEST_SUITE("full") {
  TEST_CASE("each format of weights") {
    std::vector<Case> cases;
    for (const Format& format : formats) {
      cases.push_back(decoded_case(format, cases.size() % 2 == 0 ? f16 : bf16,
                                   std::array{many_rows, few_rows, one_row_each}[cases.size() % 3], {{5, 24, 352}}));
    }
    check_cases(cases);
  }

  TEST_CASE("decoded weights at odd sizes, and with each kind of epilogue") {
    check_cases({decoded_case(formats[4], bf16, few_rows, {{17, 33, 192}, {2, 10, 96}, {3, 9, 50}}),
                 decoded_case(formats[0], f16, many_rows, {{5, 40, 160}, {5, 7, 21}}, "gated"),
                 decoded_case(formats[0], bf16, few_rows, {{19, 72, 160}}, "centred"),
                 decoded_case(formats[0], f16, one_row_each, {{7, 40, 1056}}, "gated"),
                 decoded_case(formats[12], bf16, one_row_each, {{3, 72, 1056}}, "gathered"),
                 decoded_case(formats[0], bf16, few_rows, {{19, 24, 160}}, "gathered")});
  }

  TEST_CASE("operands of one byte in each kind of kernel") {
    const std::vector<Extents> any = {{40, 40, 160}, {9, 13, 77}};
    const std::string on_mma_sync = "tensor_core(32, 32, 64, MmaSync)";
    check_cases({bytes_case("transposed", i8, i8, on_mma_sync, any), bytes_case("columns", i8, u8, on_mma_sync, any),
                 bytes_case("columns", e5m2, e4m3, "tensor_core(64, 32, 128, Wgmma)", any),
                 bytes_case("quantised", e4m3, e4m3, "tensor_core(64, 32, 64, Wgmma).fast_accumulate()", {any[0]})});
  }
}

TEST_SUITE("device") {
  TEST_CASE("low precision with no settings") {
    const std::vector<Extents> any = {{1, 520, 4096}, {16, 1000, 1376}, {70, 264, 640}, {300, 2049, 352}, {9, 33, 100}};
    std::vector<Case> cases;
    for (const Format& format : formats) {
      for (const DType type : {f16, bf16}) cases.push_back(decoded_case(format, type, "tensor_core()", any));
    }
    for (const char* epilogue : {"gated", "centred", "gathered"})
      cases.push_back(decoded_case(formats[0], bf16, "tensor_core()", any, epilogue));
    const std::vector<Extents> large = {{700, 1032, 400}, {5, 264, 9008}, {83, 77, 333}};
    for (const char* form : {"rows", "blocks", "columns", "quantised"})
      cases.push_back(bytes_case(form, e4m3, e5m2, "tensor_core()", large));
    for (const char* form : {"integers", "transposed", "blocks"})
      cases.push_back(bytes_case(form, i8, u8, "tensor_core()", large));
    cases.push_back(bytes_case("rows", e5m2, e4m3, "tensor_core().fast_accumulate()", large));
    check_cases(cases);
  }
}

}  // namespace
}  // namespace weft::test
