// The device library: compiled once to bitcode, from which each kernel takes what it calls.
#include "services.h"
