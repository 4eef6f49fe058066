#pragma once

#include <string_view>
#include <vector>

#include "dsl/kernel/schedule/lexer.h"

namespace weft {

/// A parser's cursor over the tokens of a Source.
class TokenStream {
 public:
  /// Counts one level of nesting while it lives, and refuses text that nests beyond the limit.
  class Nested {
   public:
    explicit Nested(TokenStream& tokens);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --tokens_.depth_; }

   private:
    TokenStream& tokens_;
  };

  explicit TokenStream(std::shared_ptr<const Source> source);

  const std::vector<Token>& all() const { return tokens_; }
  /// Past the end of the text, this returns the end token.
  const Token& peek(std::size_t ahead = 0) const;
  bool at(std::string_view text, std::size_t ahead = 0) const { return peek(ahead).text == text; }
  bool at_identifier(std::size_t ahead = 0) const { return peek(ahead).kind == Token::Kind::identifier; }
  bool at_end() const { return peek().kind == Token::Kind::end; }

  std::string_view take();
  /// Takes the next token if it is `text`.
  bool accept(std::string_view text);
  void expect(std::string_view text, const char* hint);
  /// Refuses the next token for not being `wanted`.
  [[noreturn]] void unexpected(const char* wanted, const char* hint) const;

  /// The span of the next token.
  Span here() const { return span_of(peek()); }
  /// The span from `start` to the last token taken.
  Span since(const Span& start) const;

 private:
  Span span_of(const Token& token) const;
  std::string describe_next() const;

  std::shared_ptr<const Source> source_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace weft
