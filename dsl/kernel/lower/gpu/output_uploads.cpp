#include "dsl/kernel/lower/gpu/output_uploads.h"

#include "dsl/kernel/algorithm/undefined_values.h"

namespace weft {

ir::Stmt skip_output_uploads(const ir::Stmt& stmt, const FuncGraph& graph) {
  std::vector<ir::Stmt> steps;
  for (const ir::Function& output : graph.outputs) {
    if (output.has_extern_definition() || starts_undefined(output)) continue;
    for (const Halide::Parameter& buffer : output.output_buffers()) {
      const Expr handle = ir::Variable::make(Halide::type_of<halide_buffer_t*>(), buffer.name() + ".buffer", buffer);
      steps.push_back(ir::Evaluate::make(ir::Call::make(Halide::Int(32), ir::Call::buffer_set_host_dirty,
                                                        {handle, ir::const_false()}, ir::Call::Extern)));
    }
  }
  steps.push_back(stmt);
  return ir::Block::make(steps);
}

}  // namespace weft
