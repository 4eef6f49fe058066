#include "dsl/kernel/tensor_core/emit/translation.h"

#include <fmt/format.h>

#include "dsl/kernel/tensor_core/emit/addresses.h"
#include "dsl/kernel/tensor_core/emit/decoder.h"
#include "dsl/kernel/tensor_core/emit/epilogue.h"
#include "dsl/kernel/tensor_core/emit/score.h"
#include "runtime/cuda/matrix_arguments.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {

int Translation::argument_words() const {
  return static_cast<int>((sizeof(matrix::Problem) + views * sizeof(matrix::View)) / 8) + scalar_words;
}

Translation translate(const FusedProduct& fusion, const Loading& loading, const ProductTraits& traits) {
  Scalars scalars(fusion.softmax ? sizeof(matrix::Heads) / 8 : 0);
  Translation code;
  const std::vector<std::optional<Chunks>>& chunks = loading.chunks;
  // One struct decodes for both products.
  for (std::size_t i = 0; i < (fusion.decodes() ? 2 : fusion.operands.size()); ++i) {
    if (traits.loads[i] == Load::view) code.addresses += translate_matrix(fusion, i, scalars);
    if (chunks[i]) code.addresses += translate_address(fusion, i, chunks[i]->access, Load::chunks, scalars);
    const BufferAccess& operand = fusion.operands[i];
    if (traits.guarded_loads[i] == Load::elements)
      code.addresses += translate_address(fusion, i, operand.is_decoded() ? operand : without_idle_clamps(operand),
                                          Load::elements, scalars);
  }
  if (loading.runs) {
    code.decoders = {translate_decoder(fusion, *loading.runs, address_name(1, Load::runs), scalars),
                     translate_decoder(fusion, loading.loose_runs.value(), address_name(1, Load::loose_runs), scalars)};
  }
  if (traits.scale_block > 0) code.addresses += translate_scales(fusion, scalars);
  if (fusion.softmax) code.epilogue = translate_score(fusion, scalars);
  code.epilogue += translate_epilogue(fusion, scalars, code.inputs);
  // An array cannot be empty.
  if (scalars.count() == 0) scalars.read(fusion.operands[0].address_of({}));
  code.scalars = scalars.words();
  code.scalar_words = scalars.count();
  code.views = static_cast<int>(fusion.operands.size() + traits.output_bytes.size() + code.inputs.size());
  if (code.argument_words() > matrix::max_argument_words) {
    refuse(fusion.settings.span(),
           fmt::format("the epilogue of {} has {} buffers and {} scalars, more than a kernel's arguments hold",
                       fusion.products[0], code.views, code.scalars.size()),
           "end it earlier, by placing one of its Funcs with compute_root()");
  }
  return code;
}

}  // namespace weft::tensor_core
