#include "../spin.h"
