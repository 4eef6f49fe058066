#include <fmt/format.h>
#include <weft/schedule.h>

#include <algorithm>

#include "dsl/kernel/schedule/evaluator.h"
#include "dsl/kernel/schedule/parser.h"
#include "dsl/kernel/schedule/requirements.h"
#include "dsl/kernel/schedule/schedule_limits.h"
#include "runtime/io/file.h"
#include "runtime/support/diagnostic.h"
#include "runtime/support/encoding.h"

namespace weft {
namespace {

std::string text_of(const Span& span) { return span.source->text.substr(span.begin, span.end - span.begin); }

}  // namespace

struct ScheduleFile::Syntax {
  std::shared_ptr<const Source> source;
  SyntaxTree tree;
};

ScheduleFile ScheduleFile::read(const std::filesystem::path& path) {
  return parse(read_file(path, schedule_limits::file_bytes), path.string());
}

ScheduleFile ScheduleFile::parse(std::string text, std::string name) {
  const std::size_t bytes = text.size();
  const auto source = std::make_shared<const Source>(Source{std::move(name), decode_text(std::move(text))});
  if (bytes > schedule_limits::file_bytes) {
    refuse({source}, fmt::format("this schedule has {} bytes, and the limit is {}", bytes, schedule_limits::file_bytes),
           "write what repeats as a `for` loop");
  }
  ScheduleFile file;
  file.syntax_ = std::make_shared<const Syntax>(Syntax{source, parse_statements(source)});
  return file;
}

std::string ScheduleFile::summary() const { return opening_comment(syntax_->source->text); }

std::vector<std::string> ScheduleFile::requirements() const {
  std::vector<std::string> conditions;
  conditions.reserve(syntax_->tree.requirements.size());
  for (const Expression& condition : syntax_->tree.requirements) conditions.push_back(text_of(condition.span));
  return conditions;
}

bool ScheduleFile::applies(const ScheduleContext& context) const {
  return std::ranges::all_of(syntax_->tree.requirements,
                             [&](const Expression& condition) { return requirement_holds(condition, context); });
}

std::vector<std::string> ScheduleFile::param_names() const {
  std::vector<std::string> names;
  for (const Statement& statement : syntax_->tree.statements) {
    if (statement.kind == Statement::Kind::param) names.push_back(statement.name);
  }
  return names;
}

std::vector<ScheduleFile::Param> ScheduleFile::params(const ScheduleContext& context) const {
  return evaluate_params(syntax_->tree, context);
}

Schedule ScheduleFile::evaluate(const ScheduleContext& context) const {
  for (const Expression& condition : syntax_->tree.requirements) {
    if (requirement_holds(condition, context)) continue;
    refuse(condition.span,
           fmt::format("this schedule requires {}, and what holds is {}", text_of(condition.span),
                       context.features.empty() ? "nothing" : fmt::to_string(fmt::join(context.features, ", "))),
           "choose another schedule, or a target and element type that this one is written for");
  }
  return evaluate_schedule(syntax_->tree, context);
}

}  // namespace weft
