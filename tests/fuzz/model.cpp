// The readers ignore fields that they do not know, so one input serves as both configs and as the index.

#include <weft/tensor_io.h>

#include "apps/llama/generation_config.h"
#include "apps/llama/weights.h"
#include "tests/fuzz/fuzz.h"

namespace weft::fuzz {
namespace {

/// One layer, in which every size is 4.
void write_weights() {
  std::vector<TensorFile> files;
  const auto add = [&](const char* file, const std::string& name) {
    const Shape shape = name.find("norm") == std::string::npos ? Shape{4, 4} : Shape{4};
    files.push_back({folder() / file, name, Tensor::random(DType::bf16, shape, files.size())});
  };
  for (const char* name : {llama::embedding_name, llama::final_norm_name, llama::head_name}) add("a.safetensors", name);
  for (const char* part :
       {"input_layernorm", "self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.o_proj",
        "post_attention_layernorm", "mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"}) {
    add("b.safetensors", llama::weight_name(0, part));
  }
  write_tensors(files);
}

}  // namespace

void try_input(const std::string& input) {
  [[maybe_unused]] static const bool written = (write_weights(), true);
  if (may_leave_folder(input)) return;
  for (const char* name : {"config.json", "generation_config.json", "model.safetensors.index.json"}) put(name, input);
  accepts([] { llama::read_generation_config(folder(), /*samples=*/true); });
  accepts([] {
    const llama::ModelConfig config = llama::read_config(folder());
    require(config.heads % config.kv_heads == 0 && config.head_size % 2 == 0, "the heads are as ModelConfig says");
    const Tensors weights = llama::read_weights(folder(), config);
    require(weights.at(llama::embedding_name).shape() == Shape{config.vocabulary, config.width},
            "the weights have the config's shapes");
  });
}

}  // namespace weft::fuzz
