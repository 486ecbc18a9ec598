// The exports of the text and signal families' files. Each reads the call's operand and writes its output.
#pragma once

#include "cli/command.h"

Status export_vocabulary(Call *call, const Source *source);
Status export_cooccurrence(Call *call, const Source *source);
Status export_vectors(Call *call);

Status export_samples(Call *call);
Status export_codes(Call *call, const Source *source);
