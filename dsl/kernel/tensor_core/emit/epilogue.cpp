#include "dsl/kernel/tensor_core/emit/epilogue.h"

#include <fmt/format.h>

#include "dsl/kernel/tensor_core/emit/score.h"
#include "runtime/cuda/matrix_arguments.h"
#include "runtime/support/diagnostic.h"

namespace weft::tensor_core {
namespace {

/// A kernel's parameters may take 4 KiB, of which tensor maps can take half.
constexpr std::size_t max_argument_words = 240;

class EpilogueWriter {
 public:
  explicit EpilogueWriter(const FusedProduct& fusion)
      : fusion_(fusion),
        outputs_(fusion.outputs()),
        scalars_(axis::depth + (fusion.softmax ? sizeof(matrix::Heads) / 8 : 0)),
        translator_([this](const Expr& leaf) { return read(leaf); }, fusion.fast_math, fusion.settings.span()) {}

  Epilogue write() {
    std::string results, assignments, packs;
    std::vector<int> bytes;
    for (const FusedProduct::Sink& sink : fusion_.sinks) {
      for (const Expr& value : sink.values) {
        // `pack` rounds two values to 16 bits in one instruction, so a final cast is left to it.
        const auto* cast = value.as<ir::Cast>();
        const bool rounds = cast && is_narrow_float(cast->type) && cast->value.type() == Halide::Float(32);
        const std::size_t i = bytes.size();
        results += fmt::format("    {} result_{}[2];  // {}\n", value_type(value.type()), i, comment(sink.func.name()));
        assignments +=
            fmt::format("      result_{}[i] = {};\n", i, translator_.translate(rounds ? cast->value : value));
        packs += fmt::format("    packed[{0}] = pack<{1}>(result_{0});\n", i, stored_type(value.type()));
        bytes.push_back(value.type().bytes());
      }
    }
    if (fusion_.softmax) epilogue_.source = translate_score(fusion_, scalars_);
    epilogue_.scalars = scalars_.words();
    epilogue_.scalar_words = scalars_.count();
    if (const std::size_t words = 5 + 5 * views() + scalars_.count(); words > max_argument_words) {
      refuse(fusion_.settings.span(),
             fmt::format("the epilogue of {} has {} buffers and {} scalars, more than a kernel's arguments hold",
                         fusion_.products[0], views(), epilogue_.scalars.size()),
             "end it earlier, by placing one of its Funcs with compute_root()");
    }
    std::string body;
    for (const std::string& line : translator_.lines()) body += "      " + line + "\n";
    epilogue_.source += fmt::format(R"(struct Epilogue {{
  static constexpr int outputs = {};
  static constexpr int output_bytes(int output) {{
    constexpr int bytes[] = {{{}}};
    return bytes[output];
  }}

  struct Loads {{
{}  }};

  static __forceinline__ Loads load(const Arguments& args, const Pair& at) {{
    Loads loads;
{}    return loads;
  }}

  static __forceinline__ void apply(const Arguments& args, const Pair& at, const Loads& loads,
                                    const float (&acc)[{}][2], Packed (&packed)[outputs]) {{
{}#pragma unroll
    for (int i = 0; i < 2; ++i) {{
{}{}    }}
{}  }}
}};
)",
                                    bytes.size(), fmt::join(bytes, ", "), fields_, loads_, fusion_.softmax ? 4 : 2,
                                    results, body, assignments, packs);
    return epilogue_;
  }

 private:
  std::size_t views() const { return fusion_.operands.size() + outputs_.size() + epilogue_.inputs.size(); }

  std::string read(const Expr& leaf) {
    if (const auto sum = as_accumulator(leaf)) return fmt::format("acc[{}][i]", *sum);
    if (const auto axis = as_axis(leaf)) {
      constexpr const char* fields[] = {"row", "column[i]", "batch[0]", "batch[1]"};
      return fmt::format("static_cast<int>(args.scalars[{}]) + at.{}", *axis, fields[*axis]);
    }
    if (as_load(leaf)) {
      const BufferAccess access(leaf);
      return access.is_affine() ? read_ahead(access) : scalars_.gather(access, translator_);
    }
    return scalars_.read(leaf);
  }

  std::string read_ahead(const BufferAccess& access) {
    const std::size_t i = epilogue_.inputs.size();
    const std::string type = stored_type(access.call().type);
    const char* columns = !access.follows(axis::column) ? "Columns::same"
                          : access.is_contiguous(axis::column)
                              ? "Tile::guarded ? Columns::strided : Columns::contiguous"
                              : "Columns::strided";
    fields_ += fmt::format("    Vector<{}, 2> input_{};  // {}\n", type, i, comment(access.call().name));
    loads_ += fmt::format("    loads.input_{} = load_pair<{}, {}, {}>(args.views[{}], at);\n", i, type, columns,
                          access.follows(axis::row), views());
    epilogue_.inputs.push_back(access);
    return fmt::format("widen(loads.input_{}.at[i])", i);
  }

  const FusedProduct& fusion_;
  const std::vector<BufferAccess> outputs_;
  Scalars scalars_;
  Translator translator_;
  Epilogue epilogue_;
  std::string fields_, loads_;
};

}  // namespace

Epilogue translate_epilogue(const FusedProduct& fusion) { return EpilogueWriter(fusion).write(); }

}  // namespace weft::tensor_core
