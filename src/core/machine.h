// What the operating system lets this process have.
#pragma once

#include <stdint.h>

// The machine's memory, or less in a container or another control group with a limit.
int64_t machine_memory_bytes(void);
