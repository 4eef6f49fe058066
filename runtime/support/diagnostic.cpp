#include "runtime/support/diagnostic.h"

#include <fmt/format.h>
#include <weft/error.h>

#include <algorithm>
#include <cctype>
#include <numeric>

#include "runtime/support/encoding.h"

namespace weft {
namespace {

constexpr std::size_t max_quoted_characters = 140;
constexpr std::size_t max_message_characters = 4000;
constexpr std::size_t max_listed_names = 24;
constexpr std::size_t max_compared_length = 100;

/// The line on which a span begins.
struct Line {
  std::size_t number = 1;
  std::vector<std::string_view> characters;
  std::size_t first = 0;  ///< The span's first character.
  std::size_t last = 0;   ///< One past its last on this line.
};

Line line_of(const Span& span) {
  const std::string_view text = span.source->text;
  const std::size_t begin = std::min(span.begin, text.size());
  Line line;
  std::size_t at = 0;
  for (std::size_t i = 0; i < begin; ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text.substr(i, 2) != "\r\n")) {
      ++line.number;
      at = i + 1;
    }
  }
  while (at < text.size() && text[at] != '\n' && text[at] != '\r') {
    if (at < begin) ++line.first;
    if (at < span.end) ++line.last;
    line.characters.push_back(text.substr(at, character_length(text.substr(at))));
    at += line.characters.back().size();
  }
  return line;
}

std::string_view shown(std::string_view character) {
  return character == "\t" || character == "\n" || is_printable(character) ? character : "?";
}

/// Messages quote the user's names, which may be of any length and hold any bytes.
std::string shown_text(std::string_view text) {
  std::string result;
  for (std::size_t count = 0; !text.empty() && count < max_message_characters; ++count) {
    const std::size_t length = character_length(text);
    result += shown(text.substr(0, length));
    text.remove_prefix(length);
  }
  return text.empty() ? result : result + "...";
}

std::string quote_line(const Line& line) {
  const bool is_long = line.characters.size() > max_quoted_characters;
  const std::size_t from = is_long ? line.first - std::min(line.first, max_quoted_characters / 2) : 0;
  const std::size_t to = std::min(line.characters.size(), from + max_quoted_characters);
  std::string quoted = from > 0 ? "..." : "";
  std::string caret(quoted.size(), ' ');
  for (std::size_t i = from; i < to; ++i) {
    quoted += shown(line.characters[i]);
    if (i < line.first) caret += line.characters[i] == "\t" ? '\t' : ' ';
  }
  if (to < line.characters.size()) quoted += "...";
  caret += '^';
  for (std::size_t i = line.first + 1; i < std::min(line.last, to); ++i) caret += '~';
  const std::string number = std::to_string(line.number);
  return fmt::format("  {} | {}\n  {} | {}", number, quoted, std::string(number.size(), ' '), caret);
}

/// Insertions, deletions, substitutions and swaps of neighbours, ignoring case.
std::size_t edit_distance(const std::string& a, const std::string& b) {
  const auto same = [&](std::size_t i, std::size_t j) {
    return std::tolower(static_cast<unsigned char>(a[i - 1])) == std::tolower(static_cast<unsigned char>(b[j - 1]));
  };
  std::vector<std::vector<std::size_t>> cost(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(cost[0].begin(), cost[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    cost[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      cost[i][j] = std::min({cost[i - 1][j] + 1, cost[i][j - 1] + 1, cost[i - 1][j - 1] + (same(i, j) ? 0 : 1)});
      if (i > 1 && j > 1 && same(i, j - 1) && same(i - 1, j)) cost[i][j] = std::min(cost[i][j], cost[i - 2][j - 2] + 1);
    }
  }
  return cost[a.size()][b.size()];
}

const std::string* nearest(const std::string& name, const std::vector<std::string>& names) {
  if (name.size() > max_compared_length) return nullptr;
  const std::string* best = nullptr;
  // Allow one edit for every three characters, but none in a name of one character.
  std::size_t too_far = std::min(name.size(), std::max<std::size_t>(1, name.size() / 3) + 1);
  for (const std::string& candidate : names) {
    if (candidate.size() > max_compared_length) continue;
    if (const std::size_t distance = edit_distance(name, candidate); distance < too_far) {
      too_far = distance;
      best = &candidate;
    }
  }
  return best;
}

}  // namespace

std::string to_string(const Span& span) {
  if (!span.source) return {};
  const Line line = line_of(span);
  return fmt::format("{}:{}:{}", shown_text(span.source->name), line.number, line.first + 1);
}

std::string render_diagnostic(const Span& span, const std::string& severity, const std::string& message,
                              const std::string& hint) {
  std::string text = severity + ": " + shown_text(message);
  if (span.source) text = to_string(span) + ": " + text + "\n" + quote_line(line_of(span));
  if (!hint.empty()) text += "\nhint: " + shown_text(hint);
  return text;
}

void refuse(const Span& span, const std::string& message, const std::string& hint, Error::Code code) {
  throw Error(code, shown_text(message), shown_text(hint), span);
}

std::string suggest(const std::string& name, const std::vector<std::string>& names, const std::string& plural) {
  if (names.empty()) return "there are no " + plural;
  const std::size_t listed = std::min(names.size(), max_listed_names);
  std::string list = fmt::format("the {} are {}", plural, fmt::join(names.begin(), names.begin() + listed, ", "));
  if (listed < names.size()) list += fmt::format(" and {} more", names.size() - listed);
  const std::string* near = nearest(name, names);
  return near ? fmt::format("did you mean {}? {}", *near, list) : list;
}

}  // namespace weft
