#pragma once

#include <weft/graph.h>
#include <weft/target.h>

#include <cmath>
#include <optional>
#include <string>

#include "dsl/graph/codegen/arguments.h"
#include "dsl/graph/ops/attention.h"
#include "dsl/graph/partition/layouts.h"
#include "dsl/graph/partition/primitives.h"
#include "dsl/kernel/schedule/writer.h"

namespace weft::fusion {

/// A flash_attn node, detached from its graph. Lowering and the schedules read only this.
struct AttentionBody {
  DType type = DType::f32;
  /// The inputs are q, k, v, and the position or the bias if there is one. All but the position keep their last two
  /// axes and their non-unit batch axes.
  Operands operands;
  /// For q, k, v and the bias: the output's batch axis that indexes each of the operand's batch axes, the innermost
  /// first.
  std::vector<std::vector<int>> batch_axes;
  Dim group = 1;  ///< How many heads of q share one of k and v, along batch axis 0.
  bool causal = false;
  graph::Hiding hiding = graph::Hiding::skip;
  double fill = -HUGE_VAL;
  double scale = 1;
  DType position_type = DType::i32;
  std::optional<DType> bias_type;
  bool on_tensor_cores = false;
  bool may_lack_keys = false;  ///< There may be no keys, and the result is then zeros, whatever `hiding` is.

  DType type_of(std::size_t input) const { return input == 3 ? *bias_type : type; }
  bool has_position() const { return operands.inputs.size() == 4 && !bias_type; }
  /// The output's batch extents and their Vars, the innermost first. There is at least one.
  Dims batch_extents() const;
  std::vector<std::string> batch_vars() const;
};

AttentionBody attention_body(const Graph& graph, const Layouts& layouts, const Node& node, const Target& target);

/// The opening comment of the schedule file. It describes everything about the kernel except `hiding` and `fill`.
std::string describe(const AttentionBody& body);

/// Defines the Funcs of ops::attend, `out0`, and on the CPU `q`.
Lowered lower_attention(const AttentionBody& body, const Target& target);

/// Writes the directives for that algorithm.
void write_attention_schedule(ScheduleWriter& out, const AttentionBody& body, const PlanOptions& options);

}  // namespace weft::fusion
