#pragma once

#include <weft/error.h>

#include <cstdio>
#include <filesystem>
#include <functional>
#include <iostream>
#include <new>
#include <string>

#include "runtime/support/command.h"

namespace weft::cli {

/// Runs a program as a command. If it throws, or if its output cannot be written, prints the error and returns the
/// status that goes with it.
inline int exit_status_of(const std::function<int()>& program) {
  const auto report = [](const std::string& message, Error::Kind kind) {
    yield_to_signal();
    const bool located = message.substr(0, message.find('\n')).find("error: ") != std::string::npos;
    const char* prefix = kind == Error::Kind::internal ? "internal error, a bug in Weft: " : located ? "" : "error: ";
    std::cerr << prefix << message << (message.ends_with('\n') ? "" : "\n");
    return static_cast<int>(kind);
  };
  try {
    begin_command();
    const int status = program();
    yield_to_signal();
    check_standard_output();
    return status;
  } catch (const Error& error) {
    return report(error.what(), error.kind());
  } catch (const std::filesystem::filesystem_error& error) {
    return report(error.what(), Error::Kind::bad_input);
  } catch (const std::bad_alloc&) {
    return report("out of memory", Error::Kind::bad_input);
  } catch (const std::exception& error) {
    // fmt throws a std::system_error when it cannot print.
    const bool cannot_print = std::ferror(stdout) != 0 || std::ferror(stderr) != 0;
    return report(error.what(), cannot_print ? Error::Kind::bad_input : Error::Kind::internal);
  } catch (...) {
    return report("an exception of an unknown type, such as one of Halide's, was not handled", Error::Kind::internal);
  }
}

}  // namespace weft::cli
