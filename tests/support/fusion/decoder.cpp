#include "tests/support/fusion/decoder.h"

#include <doctest/doctest.h>

#include <cmath>

#include "dsl/tools/measure/agreement.h"
#include "tests/support/fusion/cases.h"

namespace weft::test {

Graph Decoder::graph() const {
  const Dim tokens("tokens");
  Tracer tracer;
  const Value x = tracer.input("x", {type, {tokens, width}});
  const Value position = tracer.input("position", {DType::i32, {}});
  std::uint64_t seed = 0;
  const auto weight = [&](const Shape& shape, double scale) {
    ++seed;
    const Tensor values = (Value(Tensor::random(DType::f32, shape, seed)) * scale).tensor();
    const Value stored = tracer.param("w" + std::to_string(seed), values.to(type == DType::f32 ? DType::bf16 : type));
    return type == DType::f32 ? cast(stored, type) : stored;
  };
  const auto linear = [&](const Value& in, std::int64_t outputs) {
    const std::int64_t count = *in.shape().back().constant();
    return matmul(in, transpose(weight({outputs, count}, 1 / std::sqrt(count))));
  };
  const Value normed = rms_norm(x, weight({width}, 1));
  const auto project = [&](std::int64_t count) {
    return transpose(reshape(linear(normed, count * head_size), {tokens, count, head_size}), {1, 0, 2});
  };
  const Value turn = tanh(slice(x, 1, 0, head_size));
  const auto rope = [&](const Value& in) {
    const std::vector<Value> halves = split(in, -1, {head_size / 2, head_size / 2});
    return in * 0.5 + concat({-halves[1], halves[0]}, -1) * turn;
  };
  const auto cached = [&](const char* name, const Value& rows) {
    return write_rows(tracer.input(name, {type, {shared_heads, Dim("capacity"), head_size}}), rows, position);
  };
  const Value q = rope(project(heads));
  const Value k = cached("keys", rope(project(shared_heads)));
  const Value v = cached("values", project(shared_heads));
  const Value mixed = transpose(flash_attn(q, k, v, position, causal), {1, 0, 2});
  return tracer.finish({{"y", linear(reshape(mixed, {tokens, heads * head_size}), 40)}});
}

Tensors Decoder::empty_states(std::int64_t capacity, Device device) const {
  const auto full = [&](double value) {
    const Tensor one(type, {});
    one.set({}, value);
    return Tensor::wrap(one.data(), type, {shared_heads, capacity, head_size}, {0, 0, 0}).dense().to(device);
  };
  return {{"keys", full(NAN)}, {"values", full(NAN)}};
}

Tensors Decoder::inputs(Tensors states, std::int64_t tokens, std::int64_t position) const {
  states["x"] = Tensor::random(type, {tokens, width}, 100 + position);
  states["position"] = Tensor(DType::i32, {});
  states["position"].set({}, static_cast<double>(position));
  return states;
}

void check_decoding(const Decoder& decoder, const Program& program) {
  constexpr std::int64_t capacity = 143;
  const Graph graph = decoder.graph();
  const Tensors states = decoder.empty_states(capacity, program.device());
  Tensors expected = decoder.empty_states(capacity, program.device());
  for (auto& [name, state] : expected) state = state.to(Device::cpu);
  std::int64_t position = 0;
  for (const std::int64_t tokens : {1, 3, 1, 67, 1, 69, 1}) {
    CAPTURE(position);
    const Tensors results = program.run(decoder.inputs(states, tokens, position));
    check_results(graph, decoder.inputs(expected, tokens, position), results);
    position += tokens;
    for (const auto& entry : states) {
      const double epsilon = size_of(decoder.type) == 2 ? 0x1p-4 : 2e-5;
      const auto agree = [&](std::int64_t start, std::int64_t count, double within) {
        return count == 0 || !compare_tensors(entry.second.to(Device::cpu).slice(1, start, count).dense(),
                                              expected.at(entry.first).slice(1, start, count).dense(), within, 1)
                                  .mismatch;
      };
      CHECK(agree(0, position, epsilon));
      CHECK(agree(position, capacity - position, 0));
    }
  }
}

}  // namespace weft::test
