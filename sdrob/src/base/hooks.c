#include "base/hooks.h"

struct hooks rob_hooks;
