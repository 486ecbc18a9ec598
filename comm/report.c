#include "comm/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/progress.h"

Status report_open(Report *report) {
  *report =
      (Report){.options = cJSON_CreateObject(), .result = cJSON_CreateObject(), .started = clock_seconds()};
  report_phase(report, "start", 0);
  return report->options && report->result ? NULL : FAIL("out of host memory");
}

void report_close(Report *report) {
  cJSON_Delete(report->options);
  cJSON_Delete(report->result);
}

void report_phase(Report *report, const char *name, int64_t bytes_sent) {
  double now = clock_seconds();
  if (report->current) {
    report->current->seconds += now - report->phase_started;
    report->current->bytes_sent += bytes_sent - report->phase_bytes;
  }
  report->phase_started = now;
  report->phase_bytes = bytes_sent;
  report->current = NULL;
  if (!name) return;
  int index = 0;
  while (index < report->phase_count && strcmp(report->phases[index].name, name) != 0) index++;
  if (index == PHASE_LIMIT) return;
  if (index == report->phase_count) report->phases[report->phase_count++].name = name;
  report->current = &report->phases[index];
}

void json_set(cJSON *object, const char *key, cJSON *value) {
  cJSON_DeleteItemFromObjectCaseSensitive(object, key);
  if (!cJSON_AddItemToObject(object, key, value)) cJSON_Delete(value);
}

void json_set_number(cJSON *object, const char *key, double value) {
  json_set(object, key, cJSON_CreateNumber(value));
}

double json_number(const cJSON *object, const char *key) {
  return cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(object, key));
}

// getrusage would count the memory of the process that forked this one.
static double peak_host_bytes(void) {
  FILE *file = fopen("/proc/self/status", "re");
  if (!file) return 0;
  char line[256];
  double kilobytes = 0;
  while (fgets(line, sizeof line, file))
    if (strncmp(line, "VmHWM:", 6) == 0) kilobytes = strtod(line + 6, NULL);
  fclose(file);
  return kilobytes * 1024;
}

Status report_render(Report *report, const char *command, const Link *link, int threads, char **json) {
  Comm *comm = link->comm;
  report_phase(report, NULL, comm->bytes_sent);
  enum { SECONDS = PHASE_LIMIT, HOST_BYTES, DEVICE_BYTES, MAXIMA };
  double most[MAXIMA] = {[SECONDS] = clock_seconds() - report->started,
                         [HOST_BYTES] = peak_host_bytes(),
                         [DEVICE_BYTES] = device_is_gpu(link->device) ? (double)link->device->peak_bytes : 0};
  double seconds[PHASE_LIMIT], bytes[PHASE_LIMIT];
  for (int i = 0; i < PHASE_LIMIT; i++) {
    most[i] = seconds[i] = report->phases[i].seconds;
    bytes[i] = (double)report->phases[i].bytes_sent;
  }
  TRY(comm_reduce_doubles(comm, most, MAXIMA, COMM_MAX));
  TRY(comm_reduce_doubles(comm, seconds, PHASE_LIMIT, COMM_SUM));
  TRY(comm_reduce_doubles(comm, bytes, PHASE_LIMIT, COMM_SUM));

  cJSON *root = cJSON_CreateObject();
  cJSON_AddStringToObject(root, "command", command);
  cJSON_AddStringToObject(root, "version", LODE_VERSION);
  cJSON_AddStringToObject(root, "device", link->device->backend->name);
  cJSON_AddStringToObject(root, "device_name", link->device->name);
  json_set_number(root, "ranks", comm->size);
  json_set_number(root, "threads", threads);
  cJSON_AddStringToObject(root, "collectives", link_name(link));
  cJSON_AddItemReferenceToObject(root, "options", report->options);
  json_set_number(root, "seconds", most[SECONDS]);
  json_set_number(root, "peak_host_bytes", most[HOST_BYTES]);
  json_set_number(root, "peak_device_bytes", most[DEVICE_BYTES]);
  cJSON *phases = cJSON_AddObjectToObject(root, "phases");
  for (int i = 0; i < report->phase_count; i++) {
    cJSON *phase = cJSON_AddObjectToObject(phases, report->phases[i].name);
    json_set_number(phase, "seconds", most[i]);
    json_set_number(phase, "imbalance", seconds[i] > 0 ? most[i] * comm->size / seconds[i] : 1);
    json_set_number(phase, "bytes_sent", bytes[i]);
  }
  cJSON_AddItemReferenceToObject(root, "result", report->result);
  *json = cJSON_Print(root);
  cJSON_Delete(root);
  return *json ? NULL : FAIL("out of host memory");
}
