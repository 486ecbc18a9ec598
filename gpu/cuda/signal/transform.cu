// Correlates with the demodulator's atoms through cuFFT, which is loaded only for that.
#include <cufftXt.h>
#include <dlfcn.h>

#include "screen.cuh"

namespace {

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

struct Transform {
  decltype(&cufftPlan1d) make;
  decltype(&cufftSetStream) set_stream;
  decltype(&cufftXtExec) run;
  decltype(&cufftDestroy) destroy;
  cufftHandle plan;
  bool planned;
};

template <typename Function>
bool find(void *library, const char *name, Function &function) {
  return (function = (Function)dlsym(library, name)) != nullptr;
}

void check(Device *device, cufftResult result) {
  if (result != CUFFT_SUCCESS && !device->fault)
    device->fault = result == CUFFT_ALLOC_FAILED ? "out of memory" : "cuFFT failed";
}

__global__ void spread_residuals(Pursuit pursuit) {
  const Demodulator &demodulator = pursuit.dictionary.demodulator;
  int64_t at = thread_number(), length = spectrum_length(&demodulator), signal = at / length;
  if (signal >= pursuit.count) return;
  Real value[2] = {};
  if (pursuit.standings[signal].state == SIGNAL_RUNNING)
    spread(&demodulator, track_of(&pursuit, signal).residual, at % length, value);
  for (int part = 0; part < 2; part++) ((Real *)pursuit.dictionary.screen)[2 * at + part] = value[part];
}

__global__ void pick(Pursuit pursuit) {
  const Dictionary &dictionary = pursuit.dictionary;
  if (pursuit.standings[blockIdx.x].state != SIGNAL_RUNNING) return;
  const Real *spectrum =
      (const Real *)dictionary.screen + 2 * (int64_t)blockIdx.x * spectrum_length(&dictionary.demodulator);
  Scored best;
  for (int32_t atom = threadIdx.x; atom < dictionary.count; atom += blockDim.x)
    best.consider(spectrum_score(&dictionary, spectrum, atom), atom);
  best = Block::best(best);
  if (threadIdx.x == 0) pursuit.offers[blockIdx.x] = {best.score, best.atom};
}

}  // namespace

// In nanoseconds on an H100.
bool VARIANT(signal_prefers_transform)(const Dictionary *dictionary, const Outlook *outlook) {
  constexpr double LOADING_CUFFT = 1e8, PER_BIN = 0.04, PER_PRODUCT = 6e-6, PER_DRAWN_SAMPLE = 0.01;
  double rows = (double)row_count(dictionary), steps = outlook->signals * outlook->steps;
  // Fewer signals than this leave the GPU waiting for memory, and take as long.
  constexpr double FEW_SIGNALS = 4 * TILE;
  double stored = rows * rows * PER_DRAWN_SAMPLE + fmax(outlook->signals, FEW_SIGNALS) * outlook->steps *
                                                       rows * dictionary->stride * PER_PRODUCT;
  return LOADING_CUFFT + steps * spectrum_length(&dictionary->demodulator) * PER_BIN < stored;
}

void VARIANT(open_transform)(Device *device, Dictionary *dictionary, int32_t batch) {
  int32_t length = spectrum_length(&dictionary->demodulator);
  dictionary->screen = device_allocate(device, dictionary->screen_bytes = 2 * sizeof(Real) * length * batch);
  Transform *transform = (Transform *)(dictionary->transform = calloc(1, sizeof(Transform)));
  if (!cuda_check(device, dictionary->screen && transform ? cudaSuccess : cudaErrorMemoryAllocation)) return;
  void *library = dlopen("libcufft.so." TEXT_OF(CUFFT_VER_MAJOR), RTLD_NOW);
  if (!library || !find(library, "cufftPlan1d", transform->make) ||
      !find(library, "cufftSetStream", transform->set_stream) ||
      !find(library, "cufftXtExec", transform->run) || !find(library, "cufftDestroy", transform->destroy)) {
    device->fault = "cannot load libcufft.so." TEXT_OF(CUFFT_VER_MAJOR);
    return;
  }
  check(device, transform->make(&transform->plan, length,
                                sizeof(Real) == sizeof(float) ? CUFFT_C2C : CUFFT_Z2Z, batch));
  transform->planned = !device->fault;
  if (transform->planned) check(device, transform->set_stream(transform->plan, stream_of(device)));
}

void VARIANT(close_transform)(Dictionary *dictionary) {
  Transform *transform = (Transform *)dictionary->transform;
  if (transform && transform->planned) transform->destroy(transform->plan);
  free(transform);
}

void VARIANT(choose_by_transform)(Device *device, const Pursuit *pursuit) {
  const Dictionary *dictionary = &pursuit->dictionary;
  const Transform *transform = (const Transform *)dictionary->transform;
  launch(device, spread_residuals,
         per_thread((int64_t)pursuit->count * spectrum_length(&dictionary->demodulator)), *pursuit);
  if (!device->fault)
    check(device, transform->run(transform->plan, dictionary->screen, dictionary->screen, CUFFT_FORWARD));
  launch(device, pick, {pursuit->count, 512}, *pursuit);
}
