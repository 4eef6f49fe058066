#include "tests/support/fusion/cases.h"

#include <weft/functional.h>

#include <algorithm>
#include <stdexcept>

namespace weft::test {
namespace {

using namespace functional;
using Values = std::vector<Value>;

std::vector<FusionCase> pointwise_cases() {
  const Dim n("n");
  return {
      {"silu_mul", 1, [](Inputs& in) -> Values { return {silu(in({37, 1000})) * in({37, 1000})}; }},
      {"large", 1, [](Inputs& in) -> Values { return {tanh(in({300, 333})) + in({333})}; }},
      {"broadcast", 1, [](Inputs& in) -> Values { return {gelu(in({5, 1, 3}) * in({7, 1})) - in({})}; }},
      {"scalar", 1, [](Inputs& in) -> Values { return {erf(in({})) * 2}; }},
      {"siblings", 1,
       [](Inputs& in) -> Values {
         const Value t = in({9, 36}) * 0.5;
         return {relu(t), exp(t), t};
       }},
      {"symbolic", 1, [=](Inputs& in) -> Values { return {in({n, 12}) * in({n, 1}) + 1}; }},
      {"choices", 1,
       [](Inputs& in) -> Values {
         const Value x = in({6, 33}), y = in({6, 33});
         return {select(lt(x, y), maximum(x, -y), y), ge(x, y), cast(x, DType::i32)};
       }},
      {"clamp", 1, [=](Inputs& in) -> Values { return {minimum(maximum(in({n, 19}), in({})), in({19}))}; }},
      {"through_views", 1,
       [](Inputs& in) -> Values {
         const Value t = reshape(transpose(exp(in({6, 20}))), {10, 12});
         return {slice(t, 1, 1, 12, 2) + in({6})};
       }},
      {"rope", 1,
       [](Inputs& in) -> Values {
         const Value x = transpose(reshape(in({9, 48}), {9, 3, 16}), {1, 0, 2});
         return {x * in({9, 16}) + rot_pairs(x) * in({9, 16})};
       }},
      {"halves", 1,
       [=](Inputs& in) -> Values {
         const Values halves = split(in({n, 20}), 1, {10, 10});
         return {concat({-halves[1], halves[0]}, 1) * 3};
       }},
      {"padded", 1, [=](Inputs& in) -> Values { return {tanh(pad(-in({n, 4, 29}), {n, -3}, {1, 10}, 0.5, {0, 2}))}; }},
      {"lone_index", 1, [=](Inputs& in) -> Values { return {silu(gather(in({n, 12}), in({}, DType::i32)))}; }},
      {"embedding", 1, [](Inputs& in) -> Values { return {rms_norm(gather(in({50, 72}), in({3, 5}, DType::i32)))}; }},
  };
}

std::vector<FusionCase> reduction_cases() {
  const Dim n("n");
  return {
      {"add_rms_norm", 1,
       [](Inputs& in) -> Values {
         const Value sum = in({19, 4096}) + in({19, 4096});
         return {sum, rms_norm(sum, in({4096}))};
       }},
      {"layer_norm", 1,
       [](Inputs& in) -> Values { return {gelu(layer_norm(in({3, 11, 1100}), in({1100}), in({1100})))}; }},
      {"softmax", 1, [](Inputs& in) -> Values { return {softmax(in({70, 1031}) * 0.25)}; }},
      {"log_sum_exp", 1, [](Inputs& in) -> Values { return {log(sum(exp(in({33, 70})), {1}))}; }},
      {"short_rows", 1, [](Inputs& in) -> Values { return {softmax(in({131, 3}))}; }},
      {"middling_rows", 1, [](Inputs& in) -> Values { return {softmax(in({5, 50}))}; }},
      {"columns", 1, [](Inputs& in) -> Values { return {softmax(in({2, 40, 70}), 1)}; }},
      {"symbolic_rows", 1, [=](Inputs& in) -> Values { return {softmax(in({n, n}))}; }},
      {"one_row", 1, [](Inputs& in) -> Values { return {rms_norm(in({300}))}; }},
      {"statistics", 1,
       [](Inputs& in) -> Values {
         const Value x = in({21, 200});
         const Value average = mean(x, {1});
         return {average, sqrt(mean(x * x, {1}) + 1) + reduce_max(x, {1}) - average};
       }},
      {"large_statistics", 1,
       [](Inputs& in) -> Values {
         const Value x = causal_mask(in({68, 1001}), 0.5);
         const Value centred = x - mean(x, {1}, true);
         return {mean(centred * centred, {1}) + in({68})};
       }},
      {"several_axes", 1, [](Inputs& in) -> Values { return {mean(in({4, 6, 5, 40}), {0, 2, 3})}; }},
      {"column_sums", 1, [=](Inputs& in) -> Values { return {mean(relu(in({n, 45})), {0})}; }},
      {"everything", 2, [](Inputs& in) -> Values { return {mean(in({1024, 1030}) + 1)}; }},
      {"norm_in_concat", 1,
       [](Inputs& in) -> Values {
         const Value row = concat({in({1, 1}), layer_norm(in({1, 128}), in({128}))}, 1);
         return {concat({row, in({3, 129}), row}, 0)};
       }},
      {"max_pool", 1,
       [](Inputs& in) -> Values {
         return {tanh(max_pool(in({2, 3, 17, 70}) + in({3, 1, 1}), {.kernel = {3, 3}, .stride = {2}, .padding = {1}}))};
       }},
      {"symbolic_pool", 1,
       [=](Inputs& in) -> Values {
         const Value x = pad(in({n, n, 12}), {3}, {1}, -1, {0});
         return {
             max_pool(x, {.kernel = {2, 3}, .stride = {3, 2}, .padding = {0, 1}, .dilation = {2, 1}, .axes = {0, 1}})};
       }},
      {"convolution", 1,
       [](Inputs& in) -> Values {
         const Convolving how = {.stride = {2, 1}, .padding = {1, 0, 2, 1}, .dilation = {1, 2}, .channels_last = true};
         return {tanh(conv(in({2, 13, 11, 8}), in({24, 3, 2, 8}), how) * 0.125 + in({24}))};
       }},
      {"one_window", 1,
       [](Inputs& in) -> Values {
         return {conv(in({1, 5, 8}), in({1, 5, 8}), {.channels_last = true}) * 0.125 + in({1})};
       }},
      {"one_filter", 1,
       [](Inputs& in) -> Values {
         const Convolving how = {.padding = {1, 1, 1, 1}, .channels_last = true};
         return {tanh(conv(in({1, 5, 6, 8}), in({1, 3, 3, 8}), how) * 0.125 - in({1}))};
       }},
      {"argmax", 1, [](Inputs& in) -> Values { return {argmax(-in({68, 1031}), 1) + 1}; }},
      {"symbolic_argmax", 2, [=](Inputs& in) -> Values { return {argmax(in({n, 21}), 0, true), argmax(in({3, n}))}; }},
      {"repeated_edges", 1,
       [](Inputs& in) -> Values {
         Value x = in({131, 150});
         for (int step = 0; step < 3; ++step) {
           const Value e = repeat_edges(x, {1, 1}, {1, 1});
           const auto at = [&](int y, int across) { return slice(slice(e, 0, y, y + 131), 1, across, across + 150); };
           x = x * 0.5 + (at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2)) * 0.125;
         }
         return {x};
       }},
      {"long_cumsums", 2,
       [](Inputs& in) -> Values {
         return {tanh(cumsum(in({2, 40009}) * 0x1p-8, 1)), tanh(cumsum(in({1031, 37}) * 0x1p-5, 0))};
       }},
      {"argmax_of_columns", 1, [](Inputs& in) -> Values { return {argmax(in({5003, 37}), 0)}; }},
      {"few_columns", 1, [](Inputs& in) -> Values { return {softmax(in({5003, 37}), 0)}; }},
      {"cumsum", 1, [](Inputs& in) -> Values { return {tanh(cumsum(in({5, 700}) * 0.125, 1))}; }},
      {"symbolic_cumsum", 1, [=](Inputs& in) -> Values { return {cumsum(cumsum(in({n, n}), 0) * 0.125, 1)}; }},
      {"other_scans", 2,
       [=](Inputs& in) -> Values {
         return {cumprod(tanh(in({3, 300})) * 0.05 + 1, 1), cummax(logcumsumexp(in({n, 5}), 0), 1)};
       }},
      {"sorted", 2, [](Inputs& in) -> Values { return {argsort(in({3, 77}), 1) + 1, argsort(-in({19, 6}), 0, true)}; }},
      {"top_few", 1, [](Inputs& in) -> Values { return {argsort(in({2, 333}), 1, false, 5)}; }},
      {"scattered", 2,
       [=](Inputs& in) -> Values {
         const Value places = in({n}, DType::i32);
         return {scatter(in({11, 40}), places, in({n, 40}) * 0.5, 0, "sum"),
                 scatter(in({9}), places, in({n}), 0, "max")};
       }},
      {"one_scattered", 1,
       [](Inputs& in) -> Values { return {scatter(in({5}), in({1}, DType::i32) + 99, in({1}), 0, "sum")}; }},
      {"one_row_scattered", 1,
       [](Inputs& in) -> Values { return {scatter(in({5, 70}), in({1}, DType::i32) * 0 + 3, in({1, 70}), 0, "sum")}; }},
      {"looked_up", 1,
       [=](Inputs& in) -> Values { return {gather_clipped(in({n, 9}), arange(-3, n, in({}, DType::i32)), 1)}; }},
      {"two_ways", 2,
       [](Inputs& in) -> Values {
         const Value x = in({18, 22});
         return {x - mean(x, {0}, true) - mean(x, {1}, true)};
       }},
  };
}

std::vector<FusionCase> matmul_cases() {
  const Dim n("n");
  return {
      {"dense_layer", 1,
       [](Inputs& in) -> Values {
         const Value x = in({2, 70, 40});
         const Value pre = matmul(x, in({40, 104})) * 0.125 + in({104});
         return {pre, gelu(pre)};
       }},
      {"swiglu", 1,
       [](Inputs& in) -> Values {
         const Value x = in({65, 32});
         return {silu(matmul(x, transpose(in({72, 32}))) * 0.2) * (matmul(x, transpose(in({72, 32}))) * 0.2)};
       }},
      {"gathered_bias", 1,
       [](Inputs& in) -> Values {
         return {matmul(in({20, 16}), in({16, 24})) + gather(in({7, 24}), in({}, DType::i32))};
       }},
      {"tiny_product", 1, [](Inputs& in) -> Values { return {matmul(in({3, 1, 2, 1}), in({4, 1, 3}))}; }},
      {"symbolic_product", 1, [=](Inputs& in) -> Values { return {relu(matmul(in({n, 24}), in({24, 80})))}; }},
      {"symbolic_square", 1, [=](Inputs& in) -> Values { return {matmul(in({n, 5}), in({5, n}))}; }},
      {"row_by_matrix", 1, [](Inputs& in) -> Values { return {matmul(in({1, 96}), in({96, 56})) + in({56})}; }},
      {"row_by_transposed", 1, [](Inputs& in) -> Values { return {tanh(matmul(in({48}), transpose(in({40, 48}))))}; }},
      {"long_rows", 2,
       [](Inputs& in) -> Values {
         const Value x = rms_norm(in({1, 320}));
         const Value gate = matmul(x, transpose(in({520, 320}))) * 0.05 + in({520});
         return {gate, silu(gate) * matmul(x, transpose(in({520, 320})))};
       }},
      {"matrix_by_column", 1, [](Inputs& in) -> Values { return {matmul(in({2, 33, 50}), in({50}))}; }},
      {"gathered_rows", 2,
       [](Inputs& in) -> Values {
         return {matmul(reshape(gather(in({50, 72}), in({3, 7}, DType::i32)), {21, 72}), transpose(in({40, 72})))};
       }},
      {"loss", 2,
       [](Inputs& in) -> Values {
         const Value logits = cast(matmul(in({70, 32}), transpose(in({300, 32}))), DType::f32) * 0.25;
         const Value shifted = logits - reduce_max(logits, {1}, true);
         return weft::apply("weft::gather", {shifted - log(sum(exp(shifted), {1}, true)), in({70, 1}, DType::i32)},
                            {{"axis", 1}, {"batch_axes", 1}});
       }},
      {"bytes", 1,
       [](Inputs& in) -> Values { return {matmul(in({37, 80}, DType::u8), transpose(in({24, 80}, DType::i8)))}; }},
      {"byte_floats", 1,
       [](Inputs& in) -> Values {
         return {matmul(in({37, 80}, DType::e4m3), transpose(in({24, 80}, DType::e5m2))) * in({24}, DType::f32)};
       }},
      {"decoded", 1,
       [](Inputs& in) -> Values {
         const Value codes = cast(shift_right(in({40, 3, 32}, DType::u8), scalar(4, DType::u8)), in.type) - 8;
         return {matmul(in({3, 96}), transpose(reshape(codes * in({40, 3, 1}), {40, 96})))};
       }},
      {"decoded_row", 1,
       [](Inputs& in) -> Values {
         const Value bytes = in({41, 3, 16}, DType::u8);
         const auto nibbles = [&](const Value& bits) {
           return cast(bitwise_and(bits, scalar(15, DType::u8)), in.type);
         };
         const Value codes = concat({nibbles(bytes), nibbles(shift_right(bytes, scalar(4, DType::u8)))}, -1) - 8;
         return {matmul(in({1, 96}), transpose(reshape(codes * in({41, 3, 1}), {41, 96})))};
       }},
      {"attention", 1,
       [](Inputs& in) -> Values { return {flash_attn(in({4, 19, 16}), in({2, 17, 16}), in({2, 17, 24}), true)}; }},
      {"biased_attention", 1,
       [=](Inputs& in) -> Values {
         return {biased_attn(in({2, 4, 19, 16}), in({2, 2, n, 16}), in({2, 2, n, 16}), in({2, 1, 19, n}), true)};
       }},
      {"long_attention", 1,
       [=](Inputs& in) -> Values { return {flash_attn(in({2, n, 8}), in({2, n, 8}), in({2, n, 36}), true)}; }},
      {"one_query", 1,
       [=](Inputs& in) -> Values { return {flash_attn(in({2, 4, 1, 24}), in({2, 1, n, 24}), in({n, 16}))}; }},
      {"odd_attention", 1,
       [=](Inputs& in) -> Values {
         return {flash_attn(in({2, 3, 2, n, 3}), transpose(in({3, 9})), in({3, 1, 9, 1}), true)};
       }},
  };
}

}  // namespace

Graph graph_of(const Model& model, DType type) {
  Inputs inputs{.type = type};
  std::vector<std::pair<std::string, Value>> outputs;
  for (const Value& value : model(inputs)) outputs.emplace_back("y" + std::to_string(outputs.size()), value);
  return inputs.tracer.finish(outputs);
}

const std::vector<FusionCase>& fusion_cases() {
  static const std::vector<FusionCase> all = [] {
    std::vector<FusionCase> cases;
    for (const auto& some : {pointwise_cases(), reduction_cases(), matmul_cases()}) {
      cases.insert(cases.end(), some.begin(), some.end());
    }
    return cases;
  }();
  return all;
}

const FusionCase& fusion_case(const std::string& name) {
  const auto found = std::ranges::find(fusion_cases(), name, &FusionCase::name);
  if (found == fusion_cases().end()) throw std::invalid_argument("no case is called " + name);
  return *found;
}

}  // namespace weft::test
