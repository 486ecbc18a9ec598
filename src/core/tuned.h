// The launch shapes that `lode doctor --tune` found, kept for all devices of the same back end and name.
#pragma once

#include "core/cache.h"
#include "core/device.h"

CacheFile tuned_file(const Device *device);
Status tuned_store(const Device *device, const LaunchShape shapes[TUNABLES]);
// Makes them the device's wanted shapes. Returns whether there are any.
bool tuned_recall(Device *device);
