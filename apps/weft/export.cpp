#include "apps/weft/commands.h"
int weft::cli::export_schedule(const Options&) { return 70; }
