#pragma once

#include <weft/check.h>

namespace weft {

/// The stages that a schedule leaves on the host, producers first. A CPU target has none to report.
std::vector<HostStage> find_host_stages(const Algorithm& algorithm, const Schedule& schedule, const Target& target);

}  // namespace weft
