#pragma once

#include <nanobind/nanobind.h>
#include <weft/tensor.h>

#include <functional>
#include <optional>
#include <string>

/// The extension module `weft._native`. Only the package calls it, and `_native.pyi` declares what it has.
namespace weft::python {

namespace nb = nanobind;

void bind_graphs(nb::module_& module);
void bind_callables(nb::module_& module);
void bind_tools(nb::module_& module);
void bind_tuning(nb::module_& module);
void bind_generators(nb::module_& module);

/// Runs long work without the GIL, and on another thread, so that this one can answer Ctrl-C. It then calls `stop`, or
/// else interrupts the work, waits for it to end, and raises what the signal's handler raised.
void run_long(const std::function<void()>& work, const std::function<void()>& stop = nullptr);

/// The same for work that gives a value.
template <class Work>
auto result_of(const Work& work) {
  std::optional<decltype(work())> result;
  run_long([&] { result.emplace(work()); });
  return std::move(*result);
}

/// Gives a remark to the logger "weft". Any thread may call it, with or without the GIL.
void log_note(const std::string& text);

/// Throws for a name that no element type has.
DType type_named(const std::string& name);

/// Text that may hold bytes that are not UTF-8, as a path or a line of a schedule may.
nb::str text_to_python(const std::string& text);

/// A tool's result as text, JSON and HTML.
template <class Result>
nb::tuple forms_of(const Result& result, const std::string& more_text = "") {
  return nb::make_tuple(text_to_python(to_string(result) + more_text), text_to_python(to_json(result)),
                        text_to_python(to_html(result)));
}

}  // namespace weft::python
