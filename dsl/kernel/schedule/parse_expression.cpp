#include <fmt/format.h>

#include <utility>

#include "dsl/kernel/schedule/operators.h"
#include "dsl/kernel/schedule/parser.h"
#include "runtime/support/diagnostic.h"

namespace weft {
namespace {

using Kind = Expression::Kind;

/// Appends the comma-separated expressions before `close`, and takes that too.
void parse_items(TokenStream& tokens, std::string_view close, std::vector<Expression>& items) {
  while (!tokens.at(close)) {
    items.push_back(parse_expression(tokens));
    if (!tokens.accept(",")) break;
  }
  tokens.expect(close, "separate items with commas, and close every bracket");
}

Expression parse_type(TokenStream& tokens) {
  const Span start = tokens.here();
  const std::string name = parse_qualified_name(tokens);
  std::optional<DType> type = cpp_type(name);
  if (!type) type = parse_dtype(name);
  if (!type) {
    refuse(tokens.since(start), name + " is not an element type", "name one as float, uint8_t, float16_t or f32 do");
  }
  return {Kind::type, to_string(*type), {}, tokens.since(start), start};
}

/// Parses the `<T>(a, b)` after the name of a function or a method, if it is there.
bool parse_call(TokenStream& tokens, Expression& call) {
  if (takes_type(call.text) && tokens.accept("<")) {
    call.operands.push_back(parse_type(tokens));
    tokens.expect(">", "the brackets hold one type");
    tokens.expect("(", "this is a function");
  } else if (!tokens.accept("(")) {
    return false;
  }
  parse_items(tokens, ")", call.operands);
  return true;
}

Expression parse_primary(TokenStream& tokens) {
  Expression node{.head = tokens.here()};
  const Token& token = tokens.peek();
  if (token.kind == Token::Kind::number || token.kind == Token::Kind::string) {
    node.text = tokens.take();
    literal_value(node.text, node.head);  // Refuses a bad one even in a branch that is never taken.
  } else if (tokens.accept("(")) {
    node = parse_expression(tokens);
    tokens.expect(")", "close every bracket");
    return node;
  } else if (tokens.accept("{")) {
    node.kind = Kind::list;
    parse_items(tokens, "}", node.operands);
  } else if (is_bare_name(token.text) || takes_type(token.text) || tokens.at("true") || tokens.at("false")) {
    node.text = parse_qualified_name(tokens);
    node.head = tokens.since(node.head);
    node.kind = parse_call(tokens, node) ? Kind::call : Kind::name;
  } else if (tokens.at("[")) {
    refuse_function(tokens.here());
  } else {
    tokens.unexpected("a value", "write a name, a number or a list in braces");
  }
  node.span = tokens.since(node.head);
  return node;
}

void append_link(Expression& chain, Expression link, const Span& whole) {
  if (chain.kind != Kind::chain) {
    Expression first = std::exchange(chain, {.kind = Kind::chain});
    chain.operands.push_back(std::move(first));
  }
  chain.span = link.span = whole;
  chain.operands.push_back(std::move(link));
}

Expression parse_postfix(TokenStream& tokens) {
  const Span start = tokens.here();
  Expression node = parse_primary(tokens);
  while (tokens.at(".") || tokens.at("[")) {
    Expression link{.kind = Kind::index, .head = tokens.here()};
    if (tokens.take() == "[") {
      link.operands.push_back(parse_expression(tokens));
      tokens.expect("]", "close every bracket");
    } else {
      if (!tokens.at_identifier()) tokens.unexpected("a directive's name", "write a call, as in f.compute_root()");
      link.head = tokens.here();
      link.text = tokens.take();
      link.kind = parse_call(tokens, link) ? Kind::method : Kind::member;
    }
    append_link(node, std::move(link), tokens.since(start));
  }
  return node;
}

Expression parse_unary(TokenStream& tokens) {
  if (tokens.at("(") && tokens.at("Func", 1) && tokens.at(")", 2)) {  // An output is a Func already.
    for (int i = 0; i < 3; ++i) tokens.take();
  }
  const bool is_cast = tokens.at("(") && tokens.at(")", 2) && cpp_type(tokens.peek(1).text);
  if (!is_cast && !tokens.at("-") && !tokens.at("+") && !tokens.at("!")) return parse_postfix(tokens);
  const TokenStream::Nested nested(tokens);
  Expression node{.kind = Kind::unary, .head = tokens.here()};
  node.text = tokens.take();
  if (is_cast) {
    node.kind = Kind::call;
    node.text = "cast";
    node.operands.push_back(parse_type(tokens));
    tokens.take();
  }
  node.operands.push_back(parse_unary(tokens));
  node.span = tokens.since(node.head);
  return node;
}

/// Parses operands joined by operators that bind more tightly than `floor`.
Expression parse_binary(TokenStream& tokens, Precedence floor) {
  const Span start = tokens.here();
  Expression node = parse_unary(tokens);
  while (precedence_of(tokens.peek().text) > floor) {
    const TokenStream::Nested nested(tokens);
    Expression link{.kind = Kind::binary, .head = tokens.here()};
    link.text = tokens.take();
    link.operands.push_back(parse_binary(tokens, precedence_of(link.text)));
    append_link(node, std::move(link), tokens.since(start));
  }
  return node;
}

}  // namespace

Expression parse_expression(TokenStream& tokens) {
  const TokenStream::Nested nested(tokens);
  const Span start = tokens.here();
  Expression condition = parse_binary(tokens, Precedence::not_binary);
  Expression node{.kind = Kind::conditional, .head = tokens.here()};
  if (!tokens.accept("?")) return condition;
  node.operands.push_back(std::move(condition));
  node.operands.push_back(parse_expression(tokens));
  tokens.expect(":", "write condition ? a : b");
  node.operands.push_back(parse_expression(tokens));
  node.span = tokens.since(start);
  return node;
}

Expression parse_lone_expression(Source source) {
  TokenStream tokens(std::make_shared<const Source>(std::move(source)));
  Expression expression = parse_expression(tokens);
  if (!tokens.at_end()) tokens.unexpected("the end of the value", "give one value");
  return expression;
}

std::string parse_qualified_name(TokenStream& tokens) {
  std::string name;
  do {
    if (!tokens.at_identifier()) tokens.unexpected("a name", "names are made of letters, digits and underscores");
    if (name == "Halide") name.clear();
    name.append(name.empty() ? "" : "::").append(tokens.take());
  } while (tokens.accept("::"));
  return name;
}

void refuse_function(const Span& span) {
  refuse(span, "a schedule cannot define functions", "repeat directives with `for (auto f : {a, b})`");
}

std::optional<DType> cpp_type(std::string_view name) {
  using enum DType;
  static constexpr std::pair<std::string_view, DType> types[] = {
      {"bool", boolean},    {"uint8_t", u8},  {"uint16_t", u16}, {"uint32_t", u32}, {"uint64_t", u64},
      {"int8_t", i8},       {"int16_t", i16}, {"int32_t", i32},  {"int64_t", i64},  {"short", i16},
      {"int", i32},         {"long", i64},    {"unsigned", u32}, {"size_t", u64},   {"float16_t", f16},
      {"bfloat16_t", bf16}, {"float", f32},   {"double", f64}};
  if (name.starts_with("std::")) name.remove_prefix(5);
  for (const auto& [spelling, type] : types) {
    if (spelling == name) return type;
  }
  return {};
}

}  // namespace weft
