#include "dsl/kernel/schedule/reference.h"

#include <fmt/format.h>

#include <set>

#include "dsl/kernel/schedule/directive_table.h"
#include "dsl/kernel/schedule/enumerations.h"

namespace weft {
namespace {

constexpr std::string_view introduction = R"(# Directives

<!-- Generated from dsl/kernel/schedule/directive_table.cpp. To update it, run the tests with WEFT_UPDATE_GOLDEN=1. -->

Use this page to look up the calls that a [schedule](schedule-language.md) can make. Each one changes how a Func's loops
run or where its values are stored. This schedule runs `blur` in parallel strips of 32 rows, and computes the rows of
`blur_x` that each strip needs inside it. Save it as `my.sched`, and run it with `weft run blur -s my.sched`.

```cpp
blur_y.split(y, yo, yi, 32).parallel(yo).vectorize(x, 8);
blur_x.compute_at(blur_y, yo).vectorize(x, 8);
```

In the tables, `[tail]` is an optional argument, `{vars...}` is a list in braces, and `vars...` is a list with or without
braces. A factor or an extent is a positive 32-bit integer, or an expression of the pipeline's arguments.
)";

struct Section {
  SubjectKind subject;
  std::string_view title;
  std::string_view called_on;
};

constexpr Section sections[] = {
    {SubjectKind::stage, "Loops", "a Func (`f`), an update (`f.update(0)`) or a specialization"},
    {SubjectKind::func, "Placement and storage", "a whole Func"},
    {SubjectKind::product, "Tensor cores",
     "a Func that is a [matrix product](tensor-cores.md), starting with `tensor_core` or `flash_attention`"},
    {SubjectKind::buffer, "Buffers", "an input or an output"},
    {SubjectKind::dimension, "Dimensions", "a dimension of an input or an output (`input.dim(0)`)"},
};

std::string directive_row(const DirectiveSpec& spec) {
  std::vector<std::string> forms;
  std::set<std::string> notes;
  for (const std::vector<ParamSpec>& overload : spec.overloads) {
    forms.push_back(signature(spec, overload));
    for (const ParamSpec& param : overload) {
      if (param.enumeration.empty()) continue;
      notes.insert(fmt::format(param.kind == ParamKind::var_choices
                                   ? fmt::runtime(" `{}` pairs each Var with a value of {}.")
                                   : fmt::runtime(" `{}` is a value of {}."),
                               param.name, param.enumeration));
    }
  }
  return fmt::format("| `{}` | {}{}{} |\n", fmt::join(forms, "`<br>`"), spec.doc, fmt::join(notes, ""),
                     spec.applies_to_pipeline ? " Written as a statement of its own, it applies to every Func." : "");
}

}  // namespace

std::string directive_reference() {
  std::string page(introduction);
  for (const Section& section : sections) {
    page += fmt::format("\n## {}\n\nCall these on {}.\n\n| directive | effect |\n| --- | --- |\n", section.title,
                        section.called_on);
    for (const DirectiveSpec& spec : directive_table()) {
      if (spec.subject == section.subject) page += directive_row(spec);
    }
  }
  page +=
      "\n## Enumerations\n\nWrite a value with or without its prefix: `TailStrategy::RoundUp` or `RoundUp`.\n\n| "
      "enumeration | values |\n| --- | --- |\n";
  for (const Enumeration& enumeration : enumerations()) {
    page += fmt::format("| {} | `{}` |\n", enumeration.name, fmt::join(enumeration.enumerators, "`, `"));
  }
  page += "\n## Halide calls that are refused\n\n| call | reason | remedy |\n| --- | --- | --- |\n";
  for (const RefusedCall& call : refused_calls()) {
    page += fmt::format("| `{}` | {} | {} |\n", call.name, call.reason, call.remedy);
  }
  return page;
}

}  // namespace weft
