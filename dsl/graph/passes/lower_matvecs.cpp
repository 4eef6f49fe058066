#include <algorithm>
#include <optional>

#include "dsl/graph/ir/edges.h"
#include "dsl/graph/ir/extents.h"
#include "dsl/graph/ir/types.h"
#include "dsl/graph/ops/builtins.h"
#include "dsl/graph/passes/operands.h"
#include "dsl/graph/passes/orders.h"
#include "dsl/graph/passes/passes.h"
#include "dsl/graph/passes/split_reductions.h"
#include "dsl/graph/passes/target_traits.h"

namespace weft::graph {
namespace {

/// A matvec with at most this many products takes a GPU about as long as a launch does.
constexpr double few_products = 1 << 23;
/// The same if its matrix is decoded, which takes several instructions for each.
constexpr double few_decoded = 1 << 21;

/// The axis of a value along which what it is computed from lies in memory.
int contiguous_axis(const Graph& graph, const std::string& value, int steps = 16) {
  const Dims& shape = graph.type_of(value).shape;
  const int last = static_cast<int>(shape.size()) - 1;
  const Node* node = steps == 0 ? nullptr : producer_of(graph, value);
  if (node == nullptr || shape.empty()) return last;
  if (is_op(node, builtin::transpose))
    return inverse(axes_attr(*node, "perm"))[contiguous_axis(graph, node->inputs[0], steps - 1)];
  const auto is_whole = [&](const std::string& input) { return graph.type_of(input).shape == shape; };
  const auto source = is_op(node, builtin::slice) ? node->inputs.begin() : std::ranges::find_if(node->inputs, is_whole);
  const bool is_fused =
      kind_of(*node) == OpKind::view ||
      (kind_of(*node) == OpKind::pointwise && users_of(graph, value).size() == 1 && !is_output(graph, value));
  return is_fused && source != node->inputs.end() ? contiguous_axis(graph, *source, steps - 1) : last;
}

bool is_transposed(const Graph& graph, const std::string& matrix) {
  return contiguous_axis(graph, matrix) == std::ssize(graph.type_of(matrix).shape) - 2;
}

/// Whether a value is a norm's result: a product with an rsqrt, and then at most a gain, a bias and a cast.
bool is_normalised(const Graph& graph, const std::string& value) {
  const Node* node = producer_of(graph, value);
  for (int step = 0; step < 4 && node != nullptr && kind_of(*node) == OpKind::pointwise; ++step) {
    if (is_op(node, builtin::mul) && made_by(graph, node->inputs.back(), builtin::rsqrt) != nullptr) return true;
    node = producer_of(graph, node->inputs[0]);
  }
  return false;
}

/// Whether a node widens the right operand of one matmul of a single row, which converts its terms anyway.
bool is_redundant_widening(const Graph& graph, const Node* node) {
  if (!is_widening(graph, node) || is_output(graph, node->outputs[0])) return false;
  const std::vector<const Node*>& users = users_of(graph, node->outputs[0]);
  if (users.size() != 1 || !is_op(users[0], builtin::matmul) || users[0]->inputs[1] != node->outputs[0]) return false;
  const Dims& left = graph.type_of(users[0]->inputs[0]).shape;
  return left.size() == 1 || is_unit(left.end()[-2]);
}

/// A matmul of a single row or a single column.
struct Matvec {
  std::string a, b;
  TensorType a_type, b_type;  ///< As matrices, where an operand has only one axis.
  bool has_one_column = false;
  bool is_on_tensor_cores = false;
  bool sums_along_rows = false;  ///< The terms of each result are adjacent in the matrix's memory.
};

std::optional<Matvec> as_matvec(const Graph& graph, const Node& node, const Target& target) {
  if (!is_op(node, builtin::matmul)) return std::nullopt;
  const Node* source = producer_of(graph, node.inputs[1]);
  const std::string &a = node.inputs[0], &b = is_redundant_widening(graph, source) ? source->inputs[0] : node.inputs[1];
  TensorType a_type = graph.type_of(a), b_type = graph.type_of(b);
  if (a_type.shape.size() == 1) a_type.shape.insert(a_type.shape.begin(), 1);
  if (b_type.shape.size() == 1) b_type.shape.emplace_back(1);
  const bool one_row = is_unit(a_type.shape.end()[-2]), one_column = is_unit(b_type.shape.back());
  if (!one_row && !one_column) return std::nullopt;
  // One row times a transposed matrix is bound by memory bandwidth, and tensor-core tiles would leave most of a GPU
  // with nothing to load. The kernel that decodes a matrix has tiles for that, but takes longer to start.
  const bool is_by_rows = one_row &&
                          (typical(b_type.shape) <= few_decoded || decoding_of(graph, node, 1).nodes.empty()) &&
                          (is_transposed(graph, b) || is_too_long_for_tensor_cores(a_type.shape.back()));
  return Matvec{.a = a,
                .b = b,
                .a_type = a_type,
                .b_type = b_type,
                .has_one_column = one_column,
                .is_on_tensor_cores = !is_by_rows && suits_tensor_cores(a_type, b_type, target),
                .sums_along_rows = one_column ? !is_transposed(graph, a) : is_transposed(graph, b)};
}

}  // namespace

PassResult lower_matvecs(const Graph& graph, const Target& target) {
  return rewrite(graph, [&](GraphRewriter& out, const Node& node) {
    if (is_redundant_widening(graph, &node)) return true;
    const std::optional<Matvec> matvec = as_matvec(graph, node, target);
    if (!matvec || (matvec->is_on_tensor_cores && graph.type_of(matvec->a) == matvec->a_type)) return false;
    Builder& builder = out.builder();
    std::string a = out.reshape(matvec->a, matvec->a_type.shape), b = out.reshape(matvec->b, matvec->b_type.shape);
    if (matvec->is_on_tensor_cores) {
      out.define_output(node, builder.add("matmul", {a, b}, node.attrs));
      return true;
    }
    // No element of the matrix is used twice, so the sum runs in the order in which the matrix lies.
    std::string& swapped = matvec->sums_along_rows ? b : a;
    swapped = builder.add("transpose", {swapped}, {{"dim0", std::int64_t{-2}}, {"dim1", std::int64_t{-1}}});
    const DType type = is_float(matvec->a_type.type) ? compute_type(matvec->a_type.type) : DType::i32;
    const std::string terms = builder.add("mul", {out.cast(a, type), out.cast(b, type)});
    const int axis = static_cast<int>(builder.type_of(terms).shape.size()) - (matvec->sums_along_rows ? 1 : 2);
    out.define_output(node, add_split_reduction(out, "sum", terms, {axis}, target));
    return true;
  });
}

void note_stored_vectors(const Graph& graph, const Target& target, LoweringNotes& notes) {
  for (const Node& node : graph.parts().nodes) {
    const std::optional<Matvec> matvec = as_matvec(graph, node, target);
    if (!matvec || matvec->is_on_tensor_cores || !matvec->sums_along_rows) continue;
    const std::string& vector = matvec->has_one_column ? matvec->b : matvec->a;
    const double products = typical(graph.type_of(node.outputs[0]).shape) * typical(Dims{matvec->a_type.shape.back()});
    // On a GPU, repeating a norm in each block of a small product costs less than launching a kernel for the norm.
    const bool repeats_norm =
        target.api() != Target::Api::cpu && products <= few_products && is_normalised(graph, vector);
    if (products >= 1 << 16 && !repeats_norm) notes.stored_vectors.insert(vector);
  }
}

}  // namespace weft::graph
