// A thread that stays awake wherever the rank is busy or stuck. It takes SIGTERM, SIGINT and SIGUSR1, and
// leaves no draft behind when it ends the process.
#pragma once

#include "core/status.h"

typedef struct Watch Watch;

// Comes before any other thread is started, so that none of those receives the signals.
Status watch_start(Watch **watch);
// The rest accepts NULL.
void watch_stop(Watch *watch);

// From now on a signal only asks the run to stop. A second SIGINT still ends it at once.
void watch_defer_signals(Watch *watch);
// The first signal that has asked, or 0.
int watch_signal(const Watch *watch);

// Names a file to remove if the process is cut short.
void watch_draft(Watch *watch, const char *path);
