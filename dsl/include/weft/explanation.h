#pragma once

#include "dsl/tools/explain/explanation.h"
