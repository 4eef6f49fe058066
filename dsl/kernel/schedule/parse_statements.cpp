#include <fmt/format.h>

#include <utility>

#include "dsl/kernel/schedule/enumerations.h"
#include "dsl/kernel/schedule/language_version.h"
#include "dsl/kernel/schedule/parser.h"
#include "dsl/kernel/schedule/requirements.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Statement::Kind;
using Statements = std::vector<Statement>;

constexpr const char* end_hint = "end each statement with a semicolon";
constexpr const char* for_hint = "write for (int i = 0; i < n; ++i) or for (auto f : {a, b})";

constexpr std::pair<std::string_view, std::string_view> refused_keywords[] = {
    {"while", "use a counted `for`"},
    {"do", "use a counted `for`"},
    {"goto", "use `if` or a counted `for`"},
    {"switch", "use `if` and `else if`"},
    {"break", "put the rest of the loop's body in an `if`"},
    {"continue", "put the rest of the loop's body in an `if`"},
    {"return", "put the rest of the file in an `if`"},
    {"using", "remove it: Halide's names need no prefix"},
};

struct DeclaredType {
  std::string name;
  BindingType type = BindingType::any;
  bool is_const = false;
};

bool is_var_type(const std::string& name) { return name == "Var" || name == "RVar"; }

BindingType binding_type(const std::string& name, const Span& span) {
  if (const std::optional<DType> type = cpp_type(name)) {
    return *type == DType::boolean ? BindingType::boolean : is_float(*type) ? BindingType::real : BindingType::integer;
  }
  if (is_var_type(name) || name == "VarOrRVar" || name == "Func") return BindingType::name;
  if (name == "Stage") return BindingType::stage;
  if (name != "auto" && name != "Expr" && name != "LoopLevel" && name != "Target" && name != "Type" &&
      name != "std::string" && name != "std::vector" && !find_enumeration(name)) {
    refuse(span, name + " is not a type",
           suggest(name, {"auto", "int", "bool", "float", "Var", "RVar", "Func", "Stage", "Expr", "param"},
                   "usual types"));
  }
  return BindingType::any;
}

class Parser {
 public:
  explicit Parser(const std::shared_ptr<const Source>& source) : tokens_(source) {}

  SyntaxTree parse_file() {
    SyntaxTree tree;
    if (at_version()) {
      tokens_.take();
      tokens_.take();
      tokens_.expect(";", end_hint);
    }
    while (!tokens_.at_end()) {
      if (tokens_.accept("requires")) {
        do {
          tree.requirements.push_back(parse_expression(tokens_));
          check_requirement(tree.requirements.back());
        } while (tokens_.accept(","));
        tokens_.expect(";", end_hint);
      } else if (at_param()) {
        tree.statements.push_back(parse_param());
      } else {
        parse_statement(tree.statements);
      }
    }
    for (const Token& token : tokens_.all()) {
      if (token.kind == Token::Kind::identifier) tree.identifiers.emplace(token.text);
    }
    return tree;
  }

 private:
  bool at_version() const { return states_version(tokens_.peek(), tokens_.peek(1)); }

  bool at_param() const { return tokens_.at("param") && tokens_.at_identifier(1); }

  bool at_qualifier() const { return tokens_.at("const") || tokens_.at("constexpr") || tokens_.at("static"); }

  bool at_declaration() const {
    if (at_qualifier() || tokens_.at("auto")) return true;
    std::size_t last = 0;
    while (tokens_.at("::", last + 1) && tokens_.at_identifier(last + 2)) last += 2;
    return tokens_.at_identifier() && (tokens_.at_identifier(last + 1) || tokens_.at("&", last + 1) ||
                                       (tokens_.at("vector", last) && tokens_.at("<", last + 1)));
  }

  /// Whether a parameter list and a body come next.
  bool at_function() const {
    if (!tokens_.at("(")) return false;
    std::size_t close = 1;
    while (!tokens_.at(")", close) && tokens_.peek(close).kind != Token::Kind::end) ++close;
    return tokens_.at("{", close + 1);
  }

  Statement parse_name(Kind kind) {
    if (!is_bare_name(tokens_.peek().text)) tokens_.unexpected("a name", "a keyword or a number cannot be a name");
    return {.kind = kind, .span = tokens_.here(), .name = std::string(tokens_.take())};
  }

  Statement parse_param() {
    tokens_.take();
    Statement param = parse_name(Kind::param);
    param.is_const = true;
    tokens_.expect("=", "give a default, as in `param strip = 128 in {64, 128};`");
    param.expressions.push_back(parse_expression(tokens_));
    if (tokens_.accept("in")) {
      param.expressions.push_back(parse_expression(tokens_));
      if (tokens_.accept("..")) param.expressions.push_back(parse_expression(tokens_));
    }
    tokens_.expect(";", end_hint);
    return param;
  }

  DeclaredType parse_type() {
    DeclaredType type;
    const auto parse_qualifiers = [&] {
      while (at_qualifier()) type.is_const |= tokens_.take() != "static";
    };
    parse_qualifiers();
    const Span start = tokens_.here();
    if (tokens_.at("void")) refuse_function(start);
    type.name = parse_qualified_name(tokens_);
    type.type = binding_type(type.name, tokens_.since(start));
    if (type.name == "unsigned" || type.name == "long") {
      while (tokens_.at("int") || tokens_.at("long")) tokens_.take();
    } else if (type.name == "std::vector") {
      tokens_.expect("<", "write std::vector<Func>, or auto");
      parse_qualified_name(tokens_);
      tokens_.expect(">", "write std::vector<Func>, or auto");
    }
    parse_qualifiers();
    if (!tokens_.accept("&")) tokens_.accept("&&");
    return type;
  }

  Expression parse_initializer(const DeclaredType& type, const Statement& declaration) {
    if (tokens_.accept("=") || (type.name == "std::vector" && tokens_.at("{"))) return parse_expression(tokens_);
    if (at_function()) refuse_function(declaration.span);
    Expression value{Expression::Kind::literal, '"' + declaration.name + '"', {}, declaration.span};
    if (tokens_.at("(") || tokens_.at("{")) {
      const char* close = tokens_.take() == "(" ? ")" : "}";
      value = parse_expression(tokens_);
      tokens_.expect(close, "give one value");
    } else if (!is_var_type(type.name)) {
      refuse(declaration.span, declaration.name + " has no value",
             fmt::format("write {} {} = ...; the generator's Funcs need no declaration", type.name, declaration.name));
    }
    if (!is_var_type(type.name)) return value;
    return {Expression::Kind::call, type.name, {value}, value.span, declaration.span};
  }

  void parse_declarators(const DeclaredType& type, Statements& out) {
    do {
      Statement declaration = parse_name(Kind::declare);
      declaration.type = type.type;
      declaration.is_const = type.is_const;
      const bool may_wait = !type.is_const && type.name != "auto" && type.type != BindingType::name;
      if (!may_wait || (!tokens_.at(";") && !tokens_.at(",")))
        declaration.expressions.push_back(parse_initializer(type, declaration));
      out.push_back(std::move(declaration));
    } while (tokens_.accept(","));
  }

  bool at_step(std::size_t ahead) const { return tokens_.at("++", ahead) || tokens_.at("--", ahead); }

  bool at_assignment() const {
    if (at_step(0)) return true;
    for (const char* op : {"=", "+=", "-=", "*=", "/=", "%=", "<<=", ">>=", "++", "--"}) {
      if (tokens_.at(op, 1)) return true;
    }
    return false;
  }

  /// Desugars `i += 2` and `++i` to `i = i + 2` and `i = i + 1`.
  Statement parse_assignment() {
    const Span start = tokens_.here();
    Expression link{.kind = Expression::Kind::binary};
    const auto parse_operator = [&] {
      link.head = tokens_.here();
      link.text = tokens_.take();
    };
    if (at_step(0)) parse_operator();
    Statement assignment = parse_name(Kind::assign);
    if (link.text.empty()) parse_operator();

    const bool is_step = !link.text.ends_with('=');
    Expression value = is_step ? Expression{Expression::Kind::literal, "1", {}, link.head} : parse_expression(tokens_);
    link.text.pop_back();
    if (!link.text.empty()) {
      link.span = tokens_.since(start);
      link.operands.push_back(std::move(value));
      const Expression old{Expression::Kind::name, assignment.name, {}, assignment.span};
      value = {Expression::Kind::chain, "", {old, link}, link.span};
    }
    assignment.expressions.push_back(std::move(value));
    return assignment;
  }

  void parse_simple_statements(Statements& out) {
    do {
      if (at_assignment()) {
        out.push_back(parse_assignment());
      } else {
        out.push_back({.kind = Kind::effect, .span = tokens_.here()});
        out.back().expressions.push_back(parse_expression(tokens_));
      }
    } while (tokens_.accept(","));
  }

  /// The statement after `if`, `else` or `for`, as a scope of its own.
  Statement parse_body() {
    Statement block{.span = tokens_.here()};
    parse_statement(block.body);
    return block;
  }

  Statement parse_block() {
    Statement block{.span = tokens_.here()};
    tokens_.take();
    while (!tokens_.accept("}")) {
      if (tokens_.at_end()) refuse(block.span, "this block is never closed", "end it with }");
      parse_statement(block.body);
    }
    return block;
  }

  Statement parse_branch() {
    Statement branch{.kind = Kind::branch, .span = tokens_.here()};
    while (tokens_.accept("if")) {
      tokens_.accept("constexpr");
      tokens_.expect("(", "write if (condition)");
      branch.expressions.push_back(parse_expression(tokens_));
      tokens_.expect(")", "write if (condition)");
      branch.body.push_back(parse_body());
      if (!tokens_.accept("else")) return branch;
    }
    branch.body.push_back(parse_body());
    return branch;
  }

  Statement parse_range_loop(const DeclaredType& type) {
    Statement loop = parse_name(Kind::range_loop);
    loop.type = type.type;
    loop.is_const = type.is_const;
    tokens_.take();
    loop.expressions.push_back(parse_expression(tokens_));
    tokens_.expect(")", for_hint);
    loop.body.push_back(parse_body());
    return loop;
  }

  Statement parse_loop() {
    Statement scope{.span = tokens_.here()};
    tokens_.take();
    tokens_.expect("(", for_hint);
    if (at_declaration()) {
      const DeclaredType type = parse_type();
      if (tokens_.at(":", 1)) return parse_range_loop(type);
      parse_declarators(type, scope.body);
    } else if (!tokens_.at(";")) {
      parse_simple_statements(scope.body);
    }
    tokens_.expect(";", for_hint);
    if (tokens_.at(";")) tokens_.unexpected("a condition", for_hint);
    Statement loop{.kind = Kind::loop, .span = scope.span};
    loop.expressions.push_back(parse_expression(tokens_));
    tokens_.expect(";", for_hint);
    Statement step{.span = tokens_.here()};
    if (!tokens_.at(")")) parse_simple_statements(step.body);
    tokens_.expect(")", for_hint);
    loop.body.push_back(parse_body());
    loop.body.push_back(std::move(step));
    scope.body.push_back(std::move(loop));
    return scope;
  }

  void refuse_misplaced_keyword() const {
    const std::string_view word = tokens_.peek().text;
    for (const auto& [keyword, remedy] : refused_keywords) {
      if (word == keyword) refuse(tokens_.here(), fmt::format("a schedule cannot use `{}`", word), std::string(remedy));
    }
    if (at_param() || word == "requires") {
      refuse(tokens_.here(), fmt::format("`{}` must be at the top level", word),
             "move it out of any block, loop or branch");
    }
    if (at_version())
      refuse(tokens_.here(), "`version` must be the first statement", "only comments may come before it");
    if (word == "else" || word == "}") tokens_.unexpected("a statement", "check the braces above");
  }

  void parse_statement(Statements& out) {
    const TokenStream::Nested nested(tokens_);
    refuse_misplaced_keyword();
    if (tokens_.at("{")) {
      out.push_back(parse_block());
    } else if (tokens_.at("if")) {
      out.push_back(parse_branch());
    } else if (tokens_.at("for")) {
      out.push_back(parse_loop());
    } else {
      if (at_declaration()) {
        parse_declarators(parse_type(), out);
      } else if (!tokens_.at(";")) {
        parse_simple_statements(out);
      }
      tokens_.expect(";", end_hint);
    }
  }

  TokenStream tokens_;
};

}  // namespace

SyntaxTree parse_statements(const std::shared_ptr<const Source>& source) {
  check_language_version(source);
  return Parser(source).parse_file();
}

}  // namespace weft
