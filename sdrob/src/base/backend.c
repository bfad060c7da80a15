#include "base/backend.h"

struct backend rob_backend;
