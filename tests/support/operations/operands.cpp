#include <cmath>
#include <cstring>
#include <numbers>
#include <random>

#include "dsl/kernel/algorithm/float_bits.h"
#include "tests/support/operations/operations.h"

namespace weft::test {
namespace {

constexpr int random_pairs = 2000;

std::vector<Number> float_edges(DType type) {
  const int fraction = fraction_bits(halide_type(type)), bias = exponent_bias(halide_type(type));
  const Number step = std::ldexp(1.0L, -fraction), least_normal = std::ldexp(1.0L, 1 - bias);
  std::vector<Number> edges = {NAN};
  // After the type's own ends come those of the integers and of f16, and ties that a second rounding would break.
  for (const Number size : std::initializer_list<Number>{0,
                                                         least_normal * step,
                                                         least_normal * (1 - step),
                                                         least_normal,
                                                         std::ldexp(2 - step, bias),
                                                         HUGE_VALL,
                                                         1 - step / 2,
                                                         1,
                                                         0.5,
                                                         1.5,
                                                         2,
                                                         2.5,
                                                         3,
                                                         0.1L,
                                                         std::numbers::pi_v<Number> / 2,
                                                         88.7L,
                                                         709.7L,
                                                         127.5,
                                                         200,
                                                         256,
                                                         32768,
                                                         65519,
                                                         65520,
                                                         0x1p31,
                                                         0x1p32,
                                                         0x1p63,
                                                         0x1p64,
                                                         0x1p-25 + 0x1p-60,
                                                         1 + 0x1p-11 + 0x1p-40,
                                                         1 + 0x1p-8 + 0x1p-40}) {
    edges.insert(edges.end(), {rounded(size, type), rounded(-size, type)});
  }
  return edges;
}

/// As 64 bits, of which a narrower type takes the last.
std::vector<std::uint64_t> integer_edges(int bits) {
  const std::uint64_t top = std::uint64_t{1} << (bits - 1);
  std::vector<std::uint64_t> edges;
  for (const std::uint64_t size : std::initializer_list<std::uint64_t>{0,
                                                                       1,
                                                                       2,
                                                                       3,
                                                                       7,
                                                                       8,
                                                                       15,
                                                                       16,
                                                                       31,
                                                                       32,
                                                                       63,
                                                                       64,
                                                                       127,
                                                                       255,
                                                                       256,
                                                                       300,
                                                                       65520,
                                                                       top - 1,
                                                                       top,
                                                                       top / 2 + (top >> 9) + 1,
                                                                       top / 2 + (top >> 25) + 1}) {
    edges.insert(edges.end(), {size, 0 - size});
  }
  return edges;
}

}  // namespace

Number rounded(Number value, DType type) {
  if (!std::isfinite(value) || value == 0) return value;
  const int fraction = fraction_bits(halide_type(type)), bias = exponent_bias(halide_type(type));
  const int unit = std::max(std::ilogb(value), 1 - bias) - fraction;
  const Number nearest = std::ldexp(std::nearbyint(std::ldexp(value, -unit)), unit);
  return std::abs(nearest) < std::ldexp(1.0L, bias + 1) ? nearest : std::copysign(HUGE_VALL, value);
}

Number element(const Tensor& vector, std::int64_t index) {
  if (vector.type() == DType::u64) return vector.data<std::uint64_t>()[index];
  return vector.type() == DType::i64 ? static_cast<Number>(vector.data<std::int64_t>()[index]) : vector.get({index});
}

Tensors edge_operands(DType type) {
  const std::size_t width = size_of(type);
  const std::vector<Number> reals = is_float(type) ? float_edges(type) : std::vector<Number>();
  const std::vector<std::uint64_t> words = integer_edges(static_cast<int>(8 * width));
  const std::int64_t edges = is_float(type) ? std::ssize(reals) : std::ssize(words);
  std::mt19937_64 random(15);
  Tensors operands;
  for (const std::string name : {"a", "b"}) {
    const Tensor tensor(type, {edges * edges + random_pairs});
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      const bool is_edge = i < edges * edges;
      const std::int64_t edge = name == "a" ? i / edges : i % edges;
      const std::uint64_t word = is_edge && !is_float(type) ? words[edge] : random();
      // Random bits give NaNs of every payload. Half of the floats are of an ordinary size instead.
      if (is_float(type) && (is_edge || i % 2 == 0)) {
        const double ordinary =
            std::ldexp(static_cast<double>(static_cast<std::int64_t>(word)), static_cast<int>(word % 12) - 68);
        tensor.set({i}, is_edge ? static_cast<double>(reals[edge]) : ordinary);
      } else {
        const std::uint64_t bits = type == DType::boolean ? word & 1 : word;
        std::memcpy(tensor.data<char>() + i * width, &bits, width);
      }
    }
    operands[name] = tensor;
  }
  return operands;
}

}  // namespace weft::test
