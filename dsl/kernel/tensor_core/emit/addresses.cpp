#include "dsl/kernel/tensor_core/emit/addresses.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/emit/function_body.h"

namespace weft::tensor_core {
namespace {

const char* name_of(Load load) {
  return std::array{"view", "chunks", "elements", "runs", "loose_runs"}.at(static_cast<std::size_t>(load));
}

/// The function that gives each product's scale for one row or one column.
std::string scale_function(const FusedProduct& fusion, bool of_columns, Scalars& scalars) {
  FunctionBody body(fusion, fusion.region, scalars);
  body.set_depth("depth");
  std::string results;
  for (std::size_t product = 0; product < fusion.block_scales.size(); ++product) {
    Expr scale = 1.0F;
    for (const Expr& factor : fusion.block_scales[product]) {
      if (moves_along(factor, axis::column) == of_columns) scale *= factor;
    }
    results += fmt::format("    scales[{}] = {};\n", product, body.translate(scale));
  }
  return fmt::format(R"(
  static __forceinline__ void of_{}(const Arguments& args, int index, int depth, const int (&batch)[2], float* scales) {{
{}{}  }}
)",
                     of_columns ? "column" : "row", body.statements(), results);
}

}  // namespace

std::string address_name(std::size_t operand, Load load) { return fmt::format("Operand{}_{}", operand, name_of(load)); }

std::string translate_matrix(const FusedProduct& fusion, std::size_t operand, Scalars& scalars) {
  const BufferAccess& access = fusion.operands[operand];
  const std::optional<BufferAccess::Choice> choice = access.choice();
  if (!choice) return fmt::format("using {} = PlainMatrix;\n\n", address_name(operand, Load::view));
  FunctionBody body(fusion, fusion.region, scalars);
  const std::string chosen =
      body.translate(access.call().args[choice->dimension] - Halide::cast<int>(access.min(choice->dimension)));
  return fmt::format(R"(struct {} : PlainMatrix {{  // {}
  static constexpr bool is_chosen = true;

  static __forceinline__ Corner choose(const Arguments& args, Corner corner) {{
    const int (&batch)[2] = corner.batch;
{}    corner.batch[{}] = {};
    return corner;
  }}
}};

)",
                     address_name(operand, Load::view), comment(access.call().name), body.statements(),
                     choice->axis - axis::first_batch, chosen);
}

std::string translate_address(const FusedProduct& fusion, std::size_t operand, const BufferAccess& access, Load load,
                              Scalars& scalars) {
  const int side = FusedProduct::side_of(operand);
  const Region region = fusion.region_of(operand);
  const bool has_short_runs = region.levels(axis::depth) > 1 && ir::can_prove(region.extent[axis::depth] <= 16);
  FunctionBody body(fusion, region, scalars);
  Half line("Line", "line"), step("Step", "step");
  Replacer take_halves([&](const Expr& part) -> Expr {
    if (is_launch_constant(part)) return part;
    if (!moves_along(part, axis::depth)) return line.field_for(part, body);
    return moves_along(part, side) ? Expr() : step.field_for(part, body);
  });
  const auto translate = [&](const Expr& expr) { return body.translate(take_halves.mutate(expr)); };
  std::string result;
  if (access.is_decoded()) {
    const std::string first = translate(access.value());
    result = fmt::format("part == 0 ? {} : {}", first, translate(fusion.operands.back().value()));
  } else {
    const std::string address = translate(address_in_halves(access, side));
    result = fmt::format("{{static_cast<u64>({}), {}}}", address, translate(access.exists()));
  }
  FunctionBody of_line(fusion, region, scalars), of_step(fusion, region, scalars);
  const std::string line_source = line.source(of_line);
  return fmt::format(R"(struct {} {{  // {}
  static constexpr Load load = Load::{};
  static constexpr bool is_chosen = false, may_repeat = {}, decodes = {};
{}{}
  static __forceinline__ {}(const Arguments& args, const Line& line, const Step& step{}) {{
{}    return {};
  }}
}};

)",
                     address_name(operand, load), comment(access.call().name), name_of(load),
                     line.reads_data() || has_short_runs, access.is_decoded(), line_source, step.source(of_step),
                     access.is_decoded() ? "float decode" : "Source locate", access.is_decoded() ? ", int part" : "",
                     body.statements(), result);
}

std::string translate_scales(const FusedProduct& fusion, Scalars& scalars) {
  const std::string of_row = scale_function(fusion, false, scalars);
  return fmt::format("struct Scales {{\n  static constexpr int column_block = {};\n{}{}}};\n\n",
                     fusion.scale_span(axis::column), of_row, scale_function(fusion, true, scalars));
}

}  // namespace weft::tensor_core
