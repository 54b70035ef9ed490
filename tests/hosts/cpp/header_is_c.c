#include "laketail.h"

bool abi_matches(void) { return laketail_abi_version() == LAKETAIL_ABI_VERSION; }
