// Comes before musl's file of this name. The two halves of the library may be loaded far apart, so
// neither may take the other's variables to be near.
#pragma once

#include_next <features.h>

#undef hidden
#define hidden
