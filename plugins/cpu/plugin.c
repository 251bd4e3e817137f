/* The CPU plugin's entry point. */
#include "plugins/cpu/family.h"
