#pragma once

#include "dsl/kernel/algorithm/describe.h"
