#include "dsl/kernel/tensor_core/emit/decoder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/tensor_core/emit/function_body.h"
#include "dsl/kernel/tensor_core/emit/unpacking.h"

namespace weft::tensor_core {
namespace {

constexpr int lanes = 32;

std::size_t count_operations(const std::vector<Expr>& exprs) {
  std::set<Expr, ir::IRGraphDeepCompare> seen;
  Replacer collect([&](const Expr& part) { return ir::is_const(part) || seen.insert(part).second ? Expr() : part; });
  for (const Expr& expr : exprs) collect.mutate(expr);
  return seen.size();
}

/// Has each lane of a warp hold one entry of a small table, so that a lookup is a shuffle. The table is a buffer or a
/// `mux`. Returns an undefined Expr for anything else.
Expr as_shuffle(const Expr& expr) {
  const auto* call = expr.as<ir::Call>();
  if (!call || (!as_load(expr) && !call->is_intrinsic(ir::Call::mux)) || expr.type().bits() > 32 ||
      expr.type().is_bool() || std::ranges::count_if(call->args, is_launch_constant) + 1 != std::ssize(call->args)) {
    return {};
  }
  const auto d = std::ranges::find_if_not(call->args, is_launch_constant) - call->args.begin();
  const Expr index = call->args[d];
  const ir::ConstantInterval range = ir::constant_integer_bounds(index);
  if (!moves_along(index, axis::depth) || !(range >= 0 && range < lanes) || (d > 0 && !as_load(expr))) return {};
  Expr own = kernel_call(Halide::Int(32), "ptx::thread_index", {}) & (lanes - 1);
  if (as_load(expr)) own = BufferAccess(expr).clamped(static_cast<int>(d), own);
  const Expr entry = replaced(index, Halide::cast(index.type(), own), expr);
  const Halide::Type held = expr.type().is_float() ? Halide::Float(32) : Halide::UInt(32);
  const Expr found =
      kernel_call(Halide::UInt(32), "ptx::shuffle", {bits_of(Halide::cast(held, entry)), Halide::cast<int>(index)});
  return Halide::cast(expr.type(), Halide::reinterpret(held, found));
}

class DecoderWriter {
 public:
  DecoderWriter(const FusedProduct& fusion, const Runs& runs, Scalars& scalars)
      : fusion_(fusion), runs_(runs), scalars_(scalars), region_(fusion.region) {
    for (int level = 0; level < axis::levels; ++level) {
      region_.min[axis::variable(axis::depth, level)] = 0;
      region_.extent[axis::variable(axis::depth, level)] = 1;
    }
  }

  std::string write(const std::string& name) {
    const int distance = std::ranges::min({1, 2, 4}, {}, [&](int each) { return count_operations(pairs_of(0, each)); });
    std::string functions = write_locate();
    for (int eighth = 0; eighth < run_length / 8; ++eighth) functions += write_decode(eighth, distance);
    std::vector<int> bytes;
    for (const Runs::Piece& piece : runs_.pieces) bytes.push_back(piece.bytes);
    FunctionBody body(fusion_, region_, scalars_);
    return fmt::format(R"(struct {} {{  // {}
  static constexpr Load load = Load::runs;
  static constexpr bool is_chosen = false, reads_indices = {};
  static constexpr int distance = {}, pieces = {};
  static constexpr int piece_bytes(int piece) {{
    constexpr int bytes[pieces + 1] = {{{}}};
    return bytes[piece];
  }}
{}{}}};

)",
                       name, comment(fusion_.operands[1].call().name), line_.reads_data(), distance, bytes.size(),
                       fmt::join(bytes, ", "), line_.source(body), functions);
  }

 private:
  /// Four pairs for each product.
  std::vector<Expr> pairs_of(int eighth, int distance) const {
    std::vector<Expr> pairs;
    Rewriter shuffle(as_shuffle);
    for (const std::vector<Expr>& values : runs_.values) {
      for (int pair = 0; pair < 4; ++pair) {
        const int first = 8 * eighth + pair / distance * 2 * distance + pair % distance;
        pairs.push_back(
            rounded_pair(fusion_.element(), shuffle.mutate(values[first]), shuffle.mutate(values[first + distance])));
      }
    }
    return pairs;
  }

  std::string write_locate() {
    FunctionBody body(fusion_, region_, scalars_);
    body.set_depth("run");
    Replacer take_line([&](const Expr& part) -> Expr {
      if (is_launch_constant(part)) return part;
      return moves_along(part, axis::depth) ? Expr() : line_.field_for(part, body);
    });
    std::string results;
    for (const Runs::Piece& piece : runs_.pieces) {
      Expr address = address_in_halves(piece.first, axis::column);
      if (runs_.are_dense)
        address = replaced(piece.first.stride(piece.first.storage_order()[0]), Expr(std::int64_t{1}), address);
      results += fmt::format("    addresses[{}] = {};\n", &piece - runs_.pieces.data(),
                             body.translate(take_line.mutate(address)));
    }
    return fmt::format(R"(
  static __forceinline__ void locate(const Arguments& args, const Line& line, int run, const int (&batch)[2],
                                     u64* addresses) {{
{}{}  }}
)",
                       body.statements(), results);
  }

  std::string write_decode(int eighth, int distance) {
    FunctionBody body(fusion_, region_, scalars_);
    body.set_depth("run");
    Replacer take_line([&](const Expr& part) {
      return as_load(part) && !moves_along(part, axis::depth) ? line_.field_for(part, body) : Expr();
    });
    std::string results;
    int count = 0;
    for (const Expr& pair : pairs_of(eighth, distance)) {
      results += fmt::format("    pairs[{}][{}] = {};\n", count / 4, count % 4, body.translate(take_line.mutate(pair)));
      ++count;
    }
    return fmt::format(R"(
  static __forceinline__ void decode(const Arguments& args, const Line& line, int index, int run, const int (&batch)[2],
                                     const u32* words, Constant<{}>, u32 (&pairs)[Tile::products][4]) {{
{}{}  }}
)",
                       eighth, body.statements(), results);
  }

  const FusedProduct& fusion_;
  const Runs& runs_;
  Scalars& scalars_;
  Region region_;  ///< Its depth counts runs.
  Half line_{"Line", "line"};
};

}  // namespace

std::string translate_decoder(const FusedProduct& fusion, const Runs& runs, const std::string& name, Scalars& scalars) {
  return DecoderWriter(fusion, runs, scalars).write(name);
}

}  // namespace weft::tensor_core
