#pragma once

#include <weft/error.h>

#include <filesystem>
#include <functional>
#include <iostream>
#include <new>
#include <string>

namespace weft::cli {

/// Runs a program. If it throws, prints the error, and returns the status that goes with it.
inline int exit_status_of(const std::function<int()>& program) {
  const auto report = [](const std::string& message, Error::Kind kind) {
    const bool located = message.substr(0, message.find('\n')).find("error: ") != std::string::npos;
    const char* prefix = kind == Error::Kind::internal ? "internal error, a bug in Weft: " : located ? "" : "error: ";
    std::cerr << prefix << message << (message.ends_with('\n') ? "" : "\n");
    return static_cast<int>(kind);
  };
  try {
    return program();
  } catch (const Error& error) {
    return report(error.what(), error.kind());
  } catch (const std::filesystem::filesystem_error& error) {
    return report(error.what(), Error::Kind::bad_input);
  } catch (const std::bad_alloc&) {
    return report("out of memory", Error::Kind::bad_input);
  } catch (const std::exception& error) {
    return report(error.what(), Error::Kind::internal);
  }
}

}  // namespace weft::cli
