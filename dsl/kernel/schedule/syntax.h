#pragma once

#include <weft/schedule.h>

#include <set>
#include <string>
#include <vector>

namespace weft {

struct Expression {
  enum class Kind {
    literal,      ///< `text` is a number or a string, as written.
    name,         ///< `text`, with any `::` but no `Halide::`
    type,         ///< `text` is the name of a DType: the first operand of `cast<T>(e)`.
    list,         ///< `{operands...}`
    unary,        ///< `text operands[0]`
    conditional,  ///< `operands[0] ? operands[1] : operands[2]`
    call,         ///< `text(operands...)`
    /// `operands[0]`, with each further operand applied to it in turn. It is flat, so a long chain needs no recursion.
    chain,
    // The links of a chain:
    binary,  ///< `text operands[0]`
    member,  ///< `.text`
    method,  ///< `.text(operands...)`
    index,   ///< `[operands[0]]`
  };
  Kind kind = Kind::literal;
  std::string text;
  std::vector<Expression> operands;
  Span span;  ///< Of the whole expression.
  Span head;  ///< Of the name or the operator.
};

/// What a binding's type allows it to hold.
enum class BindingType { any, integer, real, boolean, name, stage };

struct Statement {
  enum class Kind {
    effect,      ///< `expressions[0];`
    declare,     ///< `type name = expressions[0];`, or with no expression `type name;`
    assign,      ///< `name = expressions[0];`
    param,       ///< `param name = expressions[0]`, then `in expressions[1]` or `in expressions[1]..expressions[2]`
    block,       ///< `{ body... }`
    loop,        ///< `for (; expressions[0]; body[1]) body[0]`, inside a block that declares the counter
    range_loop,  ///< `for (type name : expressions[0]) body[0]`
    branch,      ///< Runs the first `body[i]` whose `expressions[i]` holds. An extra body is the `else`.
  };
  Kind kind = Kind::block;
  Span span;  ///< The span of the name, or else of the first token.
  std::string name;
  BindingType type = BindingType::any;
  bool is_const = false;
  std::vector<Expression> expressions;
  std::vector<Statement> body;
};

struct SyntaxTree {
  std::vector<Statement> statements;
  std::vector<Expression> requirements;
  std::set<std::string> identifiers;  ///< Every identifier in the text. Generated names must avoid them.
};

}  // namespace weft
