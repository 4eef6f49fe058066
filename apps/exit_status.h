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
  const auto report = [](const Error& error) {
    yield_to_signal();
    const std::string text = error.what();
    const char* prefix = error.code() == Error::internal ? "internal error, a bug in Weft: " : "error: ";
    std::cerr << (error.span().source ? "" : prefix) << text << (text.ends_with('\n') ? "" : "\n");
    return static_cast<int>(error.kind());
  };
  try {
    begin_command();
    const int status = program();
    yield_to_signal();
    check_standard_output();
    return status;
  } catch (const Error& error) {
    return report(error);
  } catch (const std::filesystem::filesystem_error& error) {
    return report(Error(Error::bad_file, error.what()));
  } catch (const std::bad_alloc&) {
    return report(Error(Error::memory_limit, "out of memory"));
  } catch (const std::exception& error) {
    // fmt throws a std::system_error when it cannot print.
    const bool cannot_print = std::ferror(stdout) != 0 || std::ferror(stderr) != 0;
    return report(Error(cannot_print ? Error::cannot_write : Error::internal, error.what()));
  } catch (...) {
    return report(Error(Error::internal, "an exception of an unknown type, such as one of Halide's, was not handled"));
  }
}

}  // namespace weft::cli
