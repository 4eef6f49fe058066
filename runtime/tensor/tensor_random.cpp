// Seeded random tensors. Every machine gets the same bits, because the arithmetic is only what IEEE 754 rounds
// exactly, and no inexact product feeds a sum, where a compiler could fuse the two.

#include <weft/tensor.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "runtime/tensor/element.h"

namespace weft {
namespace {

/// Word `index` of the SplitMix64 sequence that starts from `key`.
std::uint64_t random_word(std::uint64_t key, std::uint64_t index) {
  std::uint64_t word = key + (index + 1) * 0x9e3779b97f4a7c15;
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

/// Uniform in (0, 1].
double unit_interval(std::uint64_t word) { return static_cast<double>((word >> 11) + 1) * 0x1p-53; }

/// The logarithm of a number in (0, 1], from the continued fraction of atanh. Those of C libraries differ.
double portable_log(double x) {
  int halvings = 0;
  while (x < 0.5) {
    x *= 2;
    ++halvings;
  }
  const double z = (x - 1) / (x + 1);
  double fraction = 23;
  for (int k = 11; k > 0; --k) fraction = (2 * k - 1) - k * k * z * z / fraction;
  return 2 * z / fraction - halvings / std::numbers::log2e;
}

/// Marsaglia and Tsang's ziggurat: a stack of rectangles of equal area that covers exp(-x²/2).
class Ziggurat {
 public:
  Ziggurat() {
    half_width_[0] = layer_area / tail_height;  // The base is widened by the area of the tail.
    half_width_[1] = tail_start;
    bottom_[1] = tail_height;
    for (int layer = 2; layer < layers; ++layer) {
      bottom_[layer] = bottom_[layer - 1] + layer_area / half_width_[layer - 1];
      half_width_[layer] = std::sqrt(-2 * portable_log(bottom_[layer]));
    }
  }

  /// Turns a uniform word into a standard normal value. The rare sample that needs more words derives them from it.
  double sample(std::uint64_t word) const {
    const std::size_t layer = word % layers;
    const double x = static_cast<double>(static_cast<std::int64_t>(word) >> 11) * 0x1p-52 * half_width_[layer];
    return std::abs(x) < half_width_[layer + 1] ? x : sample_edge(word, layer, x);
  }

 private:
  static constexpr int layers = 1024;
  // With this base, the top of the last layer meets the peak of the curve.
  static constexpr double tail_start = 4.038849846109505;
  static constexpr double tail_height = 0.0002869639270833267;
  static constexpr double layer_area = 0.0012263246463530852;

  /// Settles a point that lies beyond the layer above, and so may be outside the curve.
  [[gnu::noinline]] double sample_edge(std::uint64_t word, std::size_t layer, double x) const {
    if (layer == 0) return std::copysign(sample_tail(word), x);
    const double y = bottom_[layer] + unit_interval(random_word(word, 1)) * layer_area / half_width_[layer];
    return x * x < -2 * portable_log(y) ? x : sample(random_word(word, 0));
  }

  static double sample_tail(std::uint64_t key) {
    for (std::uint64_t draw = 0;; draw += 2) {
      const double excess = -portable_log(unit_interval(random_word(key, draw))) / tail_start;
      if (excess * excess < -2 * portable_log(unit_interval(random_word(key, draw + 1)))) return tail_start + excess;
    }
  }

  std::array<double, layers + 1> half_width_{};
  std::array<double, layers> bottom_{};
};

void fill_normal(const Tensor& tensor, std::uint64_t key) {
  static const Ziggurat ziggurat;
  const std::size_t count = tensor.size();
  std::array<double, 1024> block;
  for (std::size_t done = 0; done < count; done += block.size()) {
    const std::size_t step = std::min(block.size(), count - done);
    for (std::size_t i = 0; i < step; ++i) block[i] = ziggurat.sample(random_word(key, done + i));
    store_from_double(tensor.type(), block.data(), tensor.data<char>() + done * size_of(tensor.type()), step);
  }
}

void fill_uniform(const Tensor& tensor, std::uint64_t key) {
  const std::size_t count = tensor.size();
  const std::uint64_t mask = tensor.type() == DType::boolean ? 1 : ~std::uint64_t{0};
  with_word_type(tensor.type(), [&]<class Word>(Word) {
    std::generate_n(tensor.data<Word>(), count, [key, mask, index = std::uint64_t{0}]() mutable {
      return static_cast<Word>(random_word(key, index++) & mask);
    });
  });
}

}  // namespace

Tensor Tensor::random(DType type, Shape shape, std::uint64_t seed) {
  Tensor tensor(type, std::move(shape));
  const std::uint64_t key = random_word(seed, 0);
  if (is_float(type)) {
    fill_normal(tensor, key);
  } else {
    fill_uniform(tensor, key);
  }
  return tensor;
}

}  // namespace weft
