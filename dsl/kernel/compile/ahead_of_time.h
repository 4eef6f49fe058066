#pragma once

#include <weft/ahead_of_time.h>
