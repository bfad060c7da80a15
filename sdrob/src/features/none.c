#include "features/attach.h"

void rob_attach_features(void) {}
