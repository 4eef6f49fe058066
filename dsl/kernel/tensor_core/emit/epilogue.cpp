#include "dsl/kernel/tensor_core/emit/epilogue.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::tensor_core {
namespace {

class EpilogueWriter {
 public:
  EpilogueWriter(const FusedProduct& fusion, Scalars& scalars, std::vector<BufferAccess>& inputs)
      : fusion_(fusion),
        outputs_(fusion.outputs()),
        scalars_(scalars),
        inputs_(inputs),
        translator_([this](const Expr& leaf) { return read(leaf); }, fusion.fast_math, fusion.settings.span()) {}

  std::string write() {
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
    std::string body;
    for (const std::string& line : translator_.lines()) body += "      " + line + "\n";
    return fmt::format(R"(struct Epilogue {{
  static constexpr int outputs = {};
  static constexpr int output_bytes(int output) {{
    constexpr int bytes[] = {{{}}};
    return bytes[output];
  }}

  struct Loads {{
{}  }};
  static constexpr int registers_for_block = {};

  template <int Width>
  static __forceinline__ void prefetch(const Arguments& args, const Corner& strip) {{
{}  }}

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
{}}};
)",
                       bytes.size(), fmt::join(bytes, ", "), fields_, registers_, prefetches_, loads_,
                       fusion_.softmax ? 4 : 2, results, body, assignments, packs, write_addresses());
  }

 private:
  std::size_t views() const { return fusion_.operands.size() + outputs_.size() + inputs_.size(); }

  std::string coordinate(int variable) {
    constexpr const char* fields[] = {"at.row", "at.column[i]", "at.batch[0]", "at.batch[1]"};
    return scalars_.coordinate(fusion_.region, variable, fields[axis::of(variable)]);
  }

  /// The guarded kernel cannot rely on the outputs' views, if those span several levels of an axis.
  std::string write_addresses() {
    const auto spans_levels = [&](const BufferAccess& output) { return output.spans_levels(fusion_.region); };
    if (std::ranges::none_of(outputs_, spans_levels)) return "\n  static constexpr bool has_addresses = false;\n";
    Translator indices(
        [&](const Expr& leaf) { return as_variable(leaf) ? coordinate(*as_variable(leaf)) : scalars_.read(leaf); },
        /*fast_math=*/false, fusion_.settings.span());
    std::vector<std::string> addresses;
    for (const BufferAccess& output : outputs_) addresses.push_back(scalars_.address(output, indices));
    return fmt::format(R"(
  static constexpr bool has_addresses = true;
  static __forceinline__ u64 address(const Arguments& args, int output, const Pair& at, int i) {{
    {}
    const i64 addresses[] = {{{}}};
    return addresses[output];
  }}
)",
                       fmt::join(indices.lines(), "\n    "), fmt::join(addresses, ", "));
  }

  std::string read(const Expr& leaf) {
    if (const auto sum = as_accumulator(leaf)) return fmt::format("acc[{}][i]", *sum);
    if (const auto variable = as_variable(leaf)) return coordinate(*variable);
    if (as_load(leaf)) {
      const BufferAccess access(leaf);
      return access.is_affine() && access.is_matrix(fusion_.region) ? read_ahead(access)
                                                                    : scalars_.gather(access, translator_);
    }
    return scalars_.read(leaf);
  }

  std::string read_ahead(const BufferAccess& access) {
    const bool spans_levels = access.spans_levels(fusion_.region);
    const std::string if_guarded =
        spans_levels ? "Tile::guarded ? " + scalars_.gather(access, translator_) + " : " : "";
    const std::size_t i = inputs_.size();
    const std::string type = stored_type(access.call().type);
    const char* columns = !access.follows(axis::column)        ? "Columns::same"
                          : access.is_contiguous(axis::column) ? "Tile::ragged ? Columns::strided : Columns::contiguous"
                                                               : "Columns::strided";
    fields_ += fmt::format("    LoadedPair<{}> input_{};  // {}\n", type, i, comment(access.call().name));
    loads_ +=
        fmt::format("    {}loads.input_{} = load_pair<{}, {}, {}>(args.views[{}], at);\n",
                    spans_levels ? "if (!Tile::guarded) " : "", i, type, columns, access.follows(axis::row), views());
    registers_ += (access.follows(axis::row) ? 2 : 1) * (access.call().type.bytes() == 2 ? 1 : 2);
    if (access.follows(axis::row) && access.is_contiguous(axis::column)) {
      prefetches_ += fmt::format(
          "    if (!Tile::guarded) prefetch_strip<{}, Width>(args.problem, args.views[{}], strip);\n", type, views());
    }
    inputs_.push_back(access);
    return fmt::format("{}loads.input_{}[i]", if_guarded, i);
  }

  const FusedProduct& fusion_;
  const std::vector<BufferAccess> outputs_;
  Scalars& scalars_;
  std::vector<BufferAccess>& inputs_;
  Translator translator_;
  std::string fields_, loads_, prefetches_;
  int registers_ = 0;  ///< What a lane holds of the inputs, for two rows of a block.
};

}  // namespace

std::string translate_epilogue(const FusedProduct& fusion, Scalars& scalars, std::vector<BufferAccess>& inputs) {
  return EpilogueWriter(fusion, scalars, inputs).write();
}

}  // namespace weft::tensor_core
