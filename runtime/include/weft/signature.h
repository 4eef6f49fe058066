#pragma once

#include "runtime/kernel/signature.h"
