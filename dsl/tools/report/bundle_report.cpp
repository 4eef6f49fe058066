#include <fmt/ranges.h>
#include <weft/bundle_tools.h>

#include "dsl/tools/report/forms.h"

namespace weft {

std::string to_string(const WrittenBundle& bundle) {
  return fmt::format("wrote {} to {}, for\n  {}\n", fmt::join(bundle.files, ", "), bundle.folder.string(),
                     fmt::join(bundle.targets, "\n  "));
}

std::string to_json(const WrittenBundle& bundle) {
  return report::json_text({{"name", bundle.name},
                            {"folder", bundle.folder.string()},
                            {"files", bundle.files},
                            {"targets", bundle.targets}});
}

}  // namespace weft
