#include "dsl/kernel/schedule/writer.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "dsl/kernel/schedule/parser.h"

namespace weft {
namespace {

constexpr std::size_t wrap_column = 110;
constexpr std::string_view continuation = "\n    ";

/// Whether a piece fits on the text's last line, with a separator before it and one after.
bool fits(const std::string& text, std::size_t piece) {
  return text.size() - (text.rfind('\n') + 1) + piece + 2 <= wrap_column;
}

/// Adds calls to a text that ends with their subject. An update that follows other calls starts a line.
void write_calls(std::string& text, const std::vector<std::string>& calls, std::string_view indent = "") {
  for (const std::string& call : calls) {
    if (&call != calls.data() && (call.starts_with("update(") || !fits(text, call.size()))) {
      text.append(continuation).append(indent);
    }
    text.append(".").append(call);
  }
  text += ";\n";
}

void write_loop(std::string& text, const std::string& variable, const std::vector<std::string>& subjects,
                const std::vector<std::string>& calls) {
  text += "for (auto " + variable + " : {" + subjects[0];
  for (std::size_t i = 1; i < subjects.size(); ++i) {
    text.append(",").append(fits(text, subjects[i].size() + 3) ? " " : continuation).append(subjects[i]);
  }
  std::string body = "  " + variable;
  write_calls(body, calls, "  ");
  const bool is_one_line = std::ranges::count(body, '\n') == 1 && fits(text, body.size());
  text += is_one_line ? "})" + body.substr(1) : "}) {\n" + body + "}\n";
}

}  // namespace

void Chain::remove(const std::set<std::string>& directives) {
  std::erase_if(calls_, [&](const std::string& call) { return directives.contains(call.substr(0, call.find('('))); });
}

Chain& Chain::add(const Chain& more) {
  calls_.insert(calls_.end(), more.calls_.begin(), more.calls_.end());
  return *this;
}

void Chain::put(std::string& call, std::string_view argument) {
  if (!argument.empty()) call.append(call.ends_with('(') ? "" : ", ").append(argument);
}

void Chain::put(std::string& call, std::int64_t argument) { put(call, std::to_string(argument)); }

void Chain::put(std::string& call, const std::vector<std::string>& arguments) {
  for (const std::string& argument : arguments) put(call, argument);
}

void ScheduleWriter::comment(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~' || c == '\\'; }, ' ');
  include("// " + text + "\n");
}

void ScheduleWriter::require(const std::vector<std::string>& conditions) {
  if (!conditions.empty()) include(fmt::format("requires {};\n\n", fmt::join(conditions, ";\nrequires ")));
}

void ScheduleWriter::param(const std::string& name, std::int64_t value, const std::vector<int>& choices) {
  assign("param " + name, fmt::format("{} in {{{}}}", value, fmt::join(choices, ", ")));
}

void ScheduleWriter::assign(const std::string& left, const std::string& value) {
  include(left + " = " + value + ";\n");
}

Chain& ScheduleWriter::on(std::string subject) {
  return entries_.emplace_back(Entry{.subject = std::move(subject)}).chain;
}

Chain& ScheduleWriter::bind(const std::string& name, std::string subject) {
  return on("auto " + name + " = " + std::move(subject));
}

Chain& ScheduleWriter::on_each(std::string variable, std::vector<std::string> subjects) {
  if (subjects.size() == 1) return on(std::move(subjects[0]));
  return entries_.emplace_back(Entry{.subject = std::move(variable), .loops_over = std::move(subjects)}).chain;
}

void ScheduleWriter::include(std::string text) { entries_.push_back({.lines = std::move(text)}); }

void ScheduleWriter::include(const Schedule& schedule) {
  Chain* chain = nullptr;
  const Term* chained = nullptr;  // The subject of the last statement, if more calls can be added to it.
  for (const Directive& directive : schedule.directives) {
    if (!directive.result.empty()) {
      chain = &bind(directive.result, to_string(directive.subject));
    } else if (chained == nullptr || *chained != directive.subject) {
      chain = &on(to_string(directive.subject));
    }
    chained = directive.result.empty() ? &directive.subject : nullptr;
    std::vector<std::string> arguments;
    for (const Term& argument : directive.arguments) arguments.push_back(to_string(argument));
    chain->add(directive.name, arguments);
  }
}

std::string ScheduleWriter::text() const {
  std::string text;
  for (const auto& [lines, subject, chain, loops_over] : entries_) {
    if (chain.empty()) {
      text += lines;
    } else if (subject.empty()) {
      for (const std::string& call : chain.calls_) text += call + ";\n";
    } else if (loops_over.empty()) {
      write_calls(text += subject, chain.calls_);
    } else {
      write_loop(text, subject, loops_over, chain.calls_);
    }
  }
  return text;
}

std::string update_of(const std::string& func, int index) { return fmt::format("{}.update({})", func, index); }

std::string with_values(const std::string& text, const std::map<std::string, std::string>& values) {
  std::string result;
  std::size_t copied = 0;
  for (const Statement& statement : parse_statements(std::make_shared<const Source>(Source{"", text})).statements) {
    const bool declares = statement.kind == Statement::Kind::param || statement.kind == Statement::Kind::declare;
    if (!declares || statement.expressions.empty() || !values.contains(statement.name)) continue;
    const Span& old = statement.expressions[0].span;
    result += text.substr(copied, old.begin - copied) + values.at(statement.name);
    copied = old.end;
  }
  return result + text.substr(copied);
}

std::string to_string(const Schedule& schedule) {
  ScheduleWriter out;
  out.include(schedule);
  return out.text();
}

}  // namespace weft
