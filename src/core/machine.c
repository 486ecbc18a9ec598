#include "core/machine.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/basics.h"

// A group without a limit has no such file, or the word "max" in it.
static int64_t read_limit(const char *path) {
  char text[32] = "";
  FILE *file = fopen(path, "re");
  if (!file) return INT64_MAX;
  int64_t limit = fgets(text, sizeof text, file) ? strtoll(text, NULL, 10) : 0;
  fclose(file);
  return limit > 0 ? limit : INT64_MAX;
}

// Every group above binds too. The walk also finds a container's own group where it is mounted as the root.
static int64_t lowest_limit(const char *mount, char *group, const char *name) {
  int64_t lowest = INT64_MAX;
  for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
    char path[PATH_MAX + 64];
    *end = '\0';
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    lowest = smaller(lowest, read_limit(path));
  }
  return lowest;
}

int64_t machine_memory_bytes(void) {
  int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  FILE *groups = fopen("/proc/self/cgroup", "re");
  if (!groups) return bytes;
  char line[PATH_MAX], group[PATH_MAX];
  while (fgets(line, sizeof line, groups))
    if (sscanf(line, "0::%[^\n]", group) == 1)
      bytes = smaller(bytes, lowest_limit("/sys/fs/cgroup", group, "memory.max"));
    else if (sscanf(line, "%*[0-9]:memory:%[^\n]", group) == 1)
      bytes = smaller(bytes, lowest_limit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
  fclose(groups);
  return bytes;
}
