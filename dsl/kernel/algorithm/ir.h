#pragma once

#include <Halide.h>
#include <weft/target.h>
#include <weft/tensor.h>

#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

namespace weft {

namespace ir = Halide::Internal;
using Halide::Expr;

Halide::Type halide_type(DType type);
std::optional<DType> dtype_of(const Halide::Type& type);
Halide::Target halide_target(const Target& target);

/// A Halide error's text on one line.
std::string message_of(const Halide::Error& error);

/// Lowering drops a variable such as `a.extent.0` once it has no use for it. This Rewriter rule asks the buffer itself.
Expr ask_buffer(const Expr& expr);

/// Halide has no way to remove an update.
inline std::vector<ir::Definition>& updates_of(const ir::Function& func) {
  return const_cast<std::vector<ir::Definition>&>(func.updates());
}

/// Whether two buffers are constrained to the same mins and extents.
bool have_same_shape(const Halide::Parameter& a, const Halide::Parameter& b);

/// Prints anything that Halide can write to a stream.
template <class T>
std::string text_of(const T& value) {
  std::ostringstream stream;
  stream << value;
  return stream.str();
}

/// Calls `visit` once for each distinct node of one type under `root`, which is anything that accepts a visitor.
template <class Node, class Root>
void for_each_node(const Root& root, const std::function<void(const Node*)>& visit) {
  struct Visitor : ir::IRGraphVisitor {
    const std::function<void(const Node*)>* callback = nullptr;
    using ir::IRGraphVisitor::visit;
    void visit(const Node* node) override {
      (*callback)(node);
      ir::IRGraphVisitor::visit(node);
    }
  } visitor;
  visitor.callback = &visit;
  root.accept(&visitor);
}

/// Rewrites each distinct subexpression once, bottom-up. The rule returns an undefined Expr to leave a node as it is.
class Rewriter : public ir::IRGraphMutator {
 public:
  explicit Rewriter(std::function<Expr(const Expr&)> rule) : rule_(std::move(rule)) {}

  using ir::IRGraphMutator::mutate;
  Expr mutate(const Expr& expr) override;

 private:
  std::function<Expr(const Expr&)> rule_;
};

}  // namespace weft
