#include "ops/attention.h"

#include <Halide.h>

namespace weft {
namespace {

class Attention : public Halide::Generator<Attention> {
 public:
  GeneratorParam<bool> causal{"causal", true};
  ops::HeadsInput q{"q"}, k{"k"}, v{"v"};
  ops::HeadsOutput output{"output"};

  void generate() {
    ops::Attention attention = ops::attention_of(q, k, v);
    if (causal) attention.visible = ops::causal(q.dim(1).extent(), attention.keys);
    ops::write_attention(output, attention, q, v);
  }
};

}  // namespace
}  // namespace weft

HALIDE_REGISTER_GENERATOR(weft::Attention, attention)
