#pragma once

#include <weft/compile.h>

#include <functional>
#include <map>
#include <string>

#include "tests/emulator/setup.h"

namespace weft::test {

/// Runs `work` in a process of its own, whose driver is the emulator acting as this machine. Returns what it returns,
/// or the message of its Error.
std::string on_machine(const emulator::Setup& setup, const std::function<std::string()>& work);

/// The launches so far, within `on_machine`.
const std::vector<emulator::LaunchRecord>& launches();
int modules_loaded();

/// `schedule` is a shipped schedule's name, or else a schedule's text.
Kernel compile_for(const std::string& arch, const std::string& pipeline, const std::string& schedule,
                   DType type = DType::f32);

/// Launches on tensors of these shapes, whose elements are never touched.
void launch_on(const Kernel& kernel, const std::map<std::string, Shape>& shapes, DType type = DType::f32);

}  // namespace weft::test
