#pragma once

#include "dsl/kernel/tensor_core/facts.h"
