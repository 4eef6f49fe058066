#pragma once

#include <weft/kernel.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "apps/llama/config.h"

namespace weft::test {

using llama::Tokens;

/// What the tiny model's config.json says, unless a test patches it. The sizes are awkward on purpose.
struct Tiny {
  static constexpr int vocabulary = 283, width = 40, ffn = 52, layers = 2, heads = 4, kv_heads = 2, head_size = 16;
  static constexpr int context = 1100;
  static constexpr double eps = 1e-3;
};

/// The tiny tokenizer's ids. Each byte's is its value, and the merged and added tokens follow.
enum Id { he = 256, ll, hell, hello, space_t, space_the, two_spaces, one_two, e_acute, aa, xyz, start, end, note };

/// Seeded bf16 weights under Hugging Face's names.
Tensors tiny_weights(bool tied = false);

/// The same, rounded to small multiples of a power of two, so that quantising them to so many bits loses nothing.
Tensors weights_that_fit(int bits);

/// Writes config.json, tokenizer.json, tokenizer_config.json and model.safetensors into a new folder.
void write_tiny_model(const std::filesystem::path& folder);
void write_weights(const std::filesystem::path& file, const Tensors& weights);

/// Merges JSON text into a file. A null removes a field.
void patch_json(const std::filesystem::path& file, const std::string& patch);

/// The message of the bad_input Error that `work` must throw.
std::string error_of(const std::function<void()>& work);

/// The model in plain f64 loops, a token at a time.
class Reference {
 public:
  using Vector = std::vector<double>;
  using Frequency = std::function<double(int pair)>;

  static Frequency plain(double base);

  explicit Reference(const Tensors& weights = tiny_weights(), Frequency frequency = plain(500));

  /// Takes the next token, and gives the logits after it.
  Vector feed(int token);
  /// Takes the tokens, and gives the greatest difference of `logits`' rows from its own, over the range of its own.
  double error(const Tokens& tokens, const Tensor& logits);

 private:
  Vector times(const std::string& matrix, const Vector& x) const;
  Vector normalised(const Vector& x, const std::string& gain) const;
  Vector rotated(Vector x, std::size_t position) const;
  Vector attend(int layer, const Vector& q) const;

  Tensors weights_;
  Frequency frequency_;
  std::vector<Vector> keys_[Tiny::layers], values_[Tiny::layers];
};

Tokens random_tokens(int count);

}  // namespace weft::test

#define CHECK_CONTAINS(text, part)                                                    \
  do {                                                                                \
    const std::string whole = (text);                                                 \
    CHECK_MESSAGE(whole.find(part) != std::string::npos, whole, "\nlacks: ", (part)); \
  } while (false)
