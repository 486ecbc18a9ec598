#include "comm/report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/progress.h"

Status report_open(Report *report) {
  *report =
      (Report){.options = cJSON_CreateObject(), .result = cJSON_CreateObject(), .started = clock_seconds()};
  report_phase(report, "start", &(Comm){0});
  return report->options && report->result ? NULL : FAIL("out of host memory");
}

void report_close(Report *report) {
  cJSON_Delete(report->options);
  cJSON_Delete(report->result);
}

void report_phase(Report *report, const char *name, const Comm *comm) {
  Phase now = {NULL, clock_seconds(), comm->seconds_waited, comm->bytes_sent};
  if (report->current) {
    report->current->seconds += now.seconds - report->before.seconds;
    report->current->seconds_waited += now.seconds_waited - report->before.seconds_waited;
    report->current->bytes_sent += now.bytes_sent - report->before.bytes_sent;
  }
  report->before = now;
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

// Over the ranks. A rank is busy while it does not wait for another.
typedef struct {
  double longest[PHASE_LIMIT], busiest[PHASE_LIMIT], seconds, host_bytes, device_bytes;
} Maxima;

typedef struct {
  double busy[PHASE_LIMIT], waited[PHASE_LIMIT], bytes[PHASE_LIMIT], moving;
} Sums;

static void add_phases(const Report *report, const Maxima *most, const Sums *sums, int ranks, cJSON *root) {
  double busiest = 0, busy = 0, waited = 0;
  cJSON *phases = cJSON_AddObjectToObject(root, "phases");
  for (int i = 0; i < report->phase_count; i++) {
    cJSON *phase = cJSON_AddObjectToObject(phases, report->phases[i].name);
    json_set_number(phase, "seconds", most->longest[i]);
    json_set_number(phase, "imbalance", sums->busy[i] > 0 ? most->busiest[i] * ranks / sums->busy[i] : 1);

    json_set_number(phase, "bytes_sent", sums->bytes[i]);
    // The first phase is the launcher's.
    busiest += i ? most->busiest[i] : 0;
    busy += i ? sums->busy[i] : 0;
    waited += i ? sums->waited[i] : 0;
  }
  json_set_number(root, "seconds_waited", waited / ranks);
  json_set_number(root, "seconds_exchanging", sums->moving / ranks);
  json_set_number(root, "imbalance", busy > 0 ? busiest * ranks / busy : 1);
}

static void add_launches(const Device *device, cJSON *root) {
  cJSON *launches = cJSON_AddObjectToObject(root, "launches");
  for (Tunable kernel = 0; kernel < TUNABLES; kernel++) {
    LaunchShape shape = device->launches.taken[kernel];
    if (shape.groups)
      json_set(launches, tunable_name(kernel),
               cJSON_CreateDoubleArray((double[]){(double)shape.groups, shape.size}, 2));
  }
}

Status report_render(Report *report, const char *command, const Link *link, int threads, char **json) {
  Comm *comm = link->comm;
  report_phase(report, NULL, comm);
  Maxima most = {.seconds = clock_seconds() - report->started,
                 .host_bytes = peak_host_bytes(),
                 .device_bytes = device_is_gpu(link->device) ? (double)link->device->peak_bytes : 0};
  Sums sums = {.moving = comm->seconds_moving};
  for (int i = 0; i < PHASE_LIMIT; i++) {
    const Phase *phase = &report->phases[i];
    most.longest[i] = phase->seconds;
    most.busiest[i] = sums.busy[i] = phase->seconds - phase->seconds_waited;
    sums.waited[i] = phase->seconds_waited;
    sums.bytes[i] = (double)phase->bytes_sent;
  }
  TRY(comm_reduce_doubles(comm, (double *)&most, sizeof most / sizeof(double), COMM_MAX));
  TRY(comm_reduce_doubles(comm, (double *)&sums, sizeof sums / sizeof(double), COMM_SUM));

  cJSON *root = cJSON_CreateObject();
  cJSON_AddStringToObject(root, "command", command);
  cJSON_AddStringToObject(root, "version", LODE_VERSION);
  cJSON_AddStringToObject(root, "device", link->device->backend->name);
  cJSON_AddStringToObject(root, "device_name", link->device->name);
  if (device_is_gpu(link->device)) add_launches(link->device, root);
  json_set_number(root, "ranks", comm->size);
  json_set_number(root, "threads", threads);
  cJSON_AddStringToObject(root, "collectives", link_name(link));
  cJSON_AddItemReferenceToObject(root, "options", report->options);
  json_set_number(root, "seconds", most.seconds);
  json_set_number(root, "peak_host_bytes", most.host_bytes);
  json_set_number(root, "peak_device_bytes", most.device_bytes);
  add_phases(report, &most, &sums, comm->size, root);
  cJSON_AddItemReferenceToObject(root, "result", report->result);
  *json = cJSON_Print(root);
  cJSON_Delete(root);
  return *json ? NULL : FAIL("out of host memory");
}
