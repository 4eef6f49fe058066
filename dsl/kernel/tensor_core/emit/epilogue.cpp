#include "dsl/kernel/tensor_core/emit/epilogue.h"

#include <fmt/format.h>

#include <algorithm>

namespace weft::tensor_core {
namespace {

using Sink = FusedProduct::Sink;

/// Writes the members of `struct Epilogue`, whose functions share the inputs that are loaded ahead.
class EpilogueWriter {
 public:
  EpilogueWriter(const FusedProduct& fusion, Scalars& scalars, std::vector<BufferAccess>& inputs)
      : fusion_(fusion), outputs_(fusion.outputs()), scalars_(scalars), inputs_(inputs) {}

  std::string write() {
    // These come first, since they find the inputs.
    const std::string functions = write_apply() + write_terms() + write_row_stores() + write_addresses();
    std::vector<int> bytes;
    for (const BufferAccess& output : outputs_) bytes.push_back(output.call().type.bytes());
    return fmt::format(R"(struct Epilogue {{
  static constexpr int outputs = {}, values = {}, statistics = {};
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
{}}};
)",
                       outputs_.size(), values(), fusion_.statistics.size(),
                       fmt::join(bytes.empty() ? std::vector{0} : bytes, ", "), fields_, registers_, prefetches_,
                       loads_, functions);
  }

 private:
  /// The body of a function. With `has_pairs` it runs for each `i` of a pair, and has `loads`.
  class Body {
   public:
    Body(EpilogueWriter& writer, bool has_pairs)
        : writer_(writer),
          has_pairs_(has_pairs),
          translator_([this](const Expr& leaf) { return read(leaf); }, writer.fusion_.fast_math,
                      writer.fusion_.settings.span()) {}

    std::string value(const Expr& expr) { return translator_.translate(expr); }
    std::string address(const BufferAccess& access) { return writer_.scalars_.address(access, translator_); }
    void add(const std::string& statement) { statements_.push_back(statement); }

    /// A statement that stores one value.
    std::string store(const BufferAccess& to, const Expr& stored) {
      const std::string type = stored_type(stored.type()), own = value(stored);
      return fmt::format("*ptx::global<{}>({}) = {};", type, address(to),
                         is_widened(stored.type()) ? fmt::format("narrow<{}>({})", type, own) : own);
    }

    std::string text() const {
      std::string lines;
      for (const auto* list : {&translator_.lines(), &statements_}) {
        for (const std::string& line : *list) lines += (has_pairs_ ? "      " : "    ") + line + "\n";
      }
      return has_pairs_ ? "#pragma unroll\n    for (int i = 0; i < 2; ++i) {\n" + lines + "    }\n" : lines;
    }

   private:
    std::string read(const Expr& leaf) {
      Scalars& scalars = writer_.scalars_;
      const Region& region = writer_.fusion_.region;
      if (const auto sum = as_accumulator(leaf)) return fmt::format("acc[{}]{}", *sum, has_pairs_ ? "[i]" : "");
      if (const auto variable = as_variable(leaf)) {
        constexpr const char* fields[] = {"at.row", "at.column[i]", "at.batch[0]", "at.batch[1]"};
        return scalars.coordinate(region, *variable, fields[axis::of(*variable)]);
      }
      if (!as_load(leaf)) return scalars.read(leaf);
      const BufferAccess access(leaf);
      if (!has_pairs_ || !access.is_affine() || !access.is_matrix(region)) return scalars.gather(access, translator_);
      const std::string if_guarded =
          access.spans_levels(region) ? "Tile::guarded ? " + scalars.gather(access, translator_) + " : " : "";
      return fmt::format("{}loads.input_{}[i]", if_guarded, writer_.input_for(access));
    }

    EpilogueWriter& writer_;
    const bool has_pairs_;
    Translator translator_;
    std::vector<std::string> statements_;
  };

  int values() const { return fusion_.softmax ? 4 : Statistic::value(static_cast<int>(fusion_.statistics.size()), 0); }

  /// The number of an input that is loaded ahead.
  std::size_t input_for(const BufferAccess& access) {
    const std::size_t i = std::ranges::find_if(inputs_,
                                               [&](const BufferAccess& known) {
                                                 return ir::graph_equal(Expr(&known.call()), Expr(&access.call()));
                                               }) -
                          inputs_.begin();
    if (i < inputs_.size()) return i;
    const std::size_t view = fusion_.operands.size() + outputs_.size() + i;
    const std::string type = stored_type(access.call().type);
    const bool by_row = access.follows(axis::row), is_contiguous = access.is_contiguous(axis::column);
    const char* columns = !access.follows(axis::column) ? "Columns::same"
                          : is_contiguous               ? "Tile::ragged ? Columns::strided : Columns::contiguous"
                                                        : "Columns::strided";
    fields_ += fmt::format("    LoadedPair<{}> input_{};  // {}\n", type, i, comment(access.call().name));
    loads_ +=
        fmt::format("    {}loads.input_{} = load_pair<{}, {}, {}>(args.views[{}], at);\n",
                    access.spans_levels(fusion_.region) ? "if (!Tile::guarded) " : "", i, type, columns, by_row, view);
    registers_ += (by_row ? 2 : 1) * (access.call().type.bytes() == 2 ? 1 : 2);
    if (by_row && is_contiguous)
      prefetches_ += fmt::format(
          "    if (!Tile::guarded) prefetch_strip<{}, Width>(args.problem, args.views[{}], strip);\n", type, view);
    inputs_.push_back(access);
    return i;
  }

  std::string write_apply() {
    Body body(*this, /*has_pairs=*/true);
    std::string results, packs;
    int output = 0;
    for (const Sink& sink : fusion_.sinks) {
      if (sink.kind == Sink::Kind::scattered) scatter(sink, body);
      for (const Expr& value : sink.kind == Sink::Kind::points ? sink.values : std::vector<Expr>()) {
        // `pack` rounds two values to 16 bits in one instruction, so a final cast is left to it.
        const auto* cast = value.as<ir::Cast>();
        const bool rounds = cast && is_widened(cast->type) && cast->value.type() == Halide::Float(32);
        results +=
            fmt::format("    {} result_{}[2];  // {}\n", value_type(value.type()), output, comment(sink.func.name()));
        body.add(fmt::format("result_{}[i] = {};", output, body.value(rounds ? cast->value : value)));
        packs += fmt::format("    packed[{0}] = pack<{1}>(result_{0});\n", output++, stored_type(value.type()));
      }
    }
    return fmt::format(R"(
  static __forceinline__ void apply(const Arguments& args, const Pair& at, const Loads& loads,
                                    const float (&acc)[values][2], Packed* packed) {{
{}{}{}  }}
)",
                       results, body.text(), packs);
  }

  void scatter(const Sink& sink, Body& body) const {
    const BufferAccess to = fusion_.outputs_of(sink)[0];
    body.add(fmt::format("if (at.exists[i] && {}) ptx::add_atomically({}, {});  // {}", body.value(sink.condition),
                         body.address(to), body.value(sink.values[0]), comment(sink.func.name())));
  }

  /// What kernels/rows.cuh needs.
  std::string write_terms() {
    if (fusion_.statistics.empty()) return "";
    Body body(*this, /*has_pairs=*/true);
    std::vector<std::string> kinds;
    for (const Statistic& statistic : fusion_.statistics) {
      constexpr const char* names[] = {"sum", "maximum", "exponentials", "moments"};
      body.add(fmt::format("of[{}][i] = {};", kinds.size(), body.value(statistic.term)));
      kinds.push_back(fmt::format("rows::Kind::{}", names[static_cast<int>(statistic.kind)]));
    }
    return fmt::format(R"(
  static constexpr int row_words = {};
  static constexpr bool reads_statistics = {};
  static constexpr rows::Kind kind(int statistic) {{
    constexpr rows::Kind kinds[] = {{{}}};
    return kinds[statistic];
  }}

  static __forceinline__ void terms(const Arguments& args, const Pair& at, const Loads& loads,
                                    const float (&acc)[2][2], float (&of)[statistics][2]) {{
{}  }}
)",
                       fusion_.row_words(), fusion_.reads_statistics, fmt::join(kinds, ", "), body.text());
  }

  std::string write_row_stores() {
    if (!fusion_.softmax && fusion_.statistics.empty()) return "";
    Body body(*this, /*has_pairs=*/false);
    for (const Sink& sink : fusion_.sinks) {
      for (std::size_t i = 0; sink.kind == Sink::Kind::rows && i < sink.values.size(); ++i)
        body.add(body.store(fusion_.outputs_of(sink)[i], sink.values[i]) + "  // " + comment(sink.func.name()));
    }
    return fmt::format(R"(
  static __forceinline__ void store_row(const Arguments& args, const Pair& at, const float (&acc)[values]) {{
{}  }}
)",
                       body.text());
  }

  /// The guarded kernel cannot rely on the outputs' views, if those span several levels of an axis.
  std::string write_addresses() {
    const auto spans_levels = [&](const BufferAccess& output) { return output.spans_levels(fusion_.region); };
    if (std::ranges::none_of(outputs_, spans_levels)) return "\n  static constexpr bool has_addresses = false;\n";
    Body body(*this, /*has_pairs=*/false);
    std::vector<std::string> addresses;
    for (const BufferAccess& output : outputs_) addresses.push_back(body.address(output));
    return fmt::format(R"(
  static constexpr bool has_addresses = true;
  static __forceinline__ u64 address(const Arguments& args, int output, const Pair& at, int i) {{
{}    const i64 addresses[] = {{{}}};
    return addresses[output];
  }}
)",
                       body.text(), fmt::join(addresses, ", "));
  }

  const FusedProduct& fusion_;
  const std::vector<BufferAccess> outputs_;
  Scalars& scalars_;
  std::vector<BufferAccess>& inputs_;
  std::string fields_, loads_, prefetches_;
  int registers_ = 0;  ///< What a lane holds of the inputs, for two rows of a block.
};

}  // namespace

std::string translate_epilogue(const FusedProduct& fusion, Scalars& scalars, std::vector<BufferAccess>& inputs) {
  return EpilogueWriter(fusion, scalars, inputs).write();
}

}  // namespace weft::tensor_core
