// What the parts of `lode doctor` share.
#pragma once

#include "cli/command.h"

// Measures the launch shapes of the GPUs, or of the device that --device names, and stores the best.
Status doctor_tune(Call *call);
