#pragma once

#include <array>
#include <vector>

namespace weft::emulator {

/// What a launch of real device code asked for. The emulator checks such a launch as a driver would, and runs nothing.
struct LaunchRecord {
  int device = 0;
  bool from_ptx = false;
  std::array<unsigned, 3> blocks{};
  unsigned shared_bytes = 0;
};

/// The machine that the emulator acts as. A test may change it before the driver's first call.
struct Setup {
  std::vector<int> capabilities = {90};  ///< One for each GPU.
  int driver_version = 13000;
  std::vector<LaunchRecord> launches;
  int modules_loaded = 0;
};

}  // namespace weft::emulator

extern "C" weft::emulator::Setup* emulator_setup();
