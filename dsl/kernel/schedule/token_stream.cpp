#include "dsl/kernel/schedule/token_stream.h"

#include <fmt/format.h>

#include <algorithm>

#include "dsl/kernel/schedule/schedule_limits.h"
#include "runtime/support/diagnostic.h"

namespace weft {

TokenStream::Nested::Nested(TokenStream& tokens) : tokens_(tokens) {
  if (tokens.depth_ == schedule_limits::nesting) {
    refuse(tokens.here(), fmt::format("this is nested more than {} deep", schedule_limits::nesting),
           "give the inner parts names, as in `auto part = ...;`");
  }
  ++tokens.depth_;
}

TokenStream::TokenStream(std::shared_ptr<const Source> source)
    : source_(std::move(source)), tokens_(tokenize(source_)) {}

const Token& TokenStream::peek(std::size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

std::string_view TokenStream::take() { return at_end() ? std::string_view() : tokens_[next_++].text; }

bool TokenStream::accept(std::string_view text) {
  if (!at(text)) return false;
  take();
  return true;
}

void TokenStream::expect(std::string_view text, const char* hint) {
  if (accept(text)) return;
  // What is missing belongs right after the last token, which may be lines above the next one.
  Span gap = since(here());
  gap.begin = gap.end;
  refuse(gap, fmt::format("expected '{}' before {}", text, describe_next()), hint);
}

void TokenStream::unexpected(const char* wanted, const char* hint) const {
  Span span = here();
  if (at_end()) span.begin = span.end = since(span).end;
  refuse(span, fmt::format("expected {} before {}", wanted, describe_next()), hint);
}

Span TokenStream::since(const Span& start) const {
  return {source_, start.begin, next_ == 0 ? start.begin : span_of(tokens_[next_ - 1]).end};
}

Span TokenStream::span_of(const Token& token) const {
  const std::size_t begin = token.text.data() - source_->text.data();
  return {source_, begin, begin + token.text.size()};
}

std::string TokenStream::describe_next() const {
  return at_end() ? "the end of the text" : fmt::format("'{}'", peek().text);
}

}  // namespace weft
