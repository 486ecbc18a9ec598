// Adds the chosen atom to each signal, with a block for each.
#include "step.cuh"

namespace {

__global__ void fetch(Pursuit pursuit) {
  const Dictionary &dictionary = pursuit.dictionary;
  if (pursuit.standings[blockIdx.x].state != SIGNAL_RUNNING) return;
  int32_t atom = winning_atom(&pursuit, blockIdx.x);
  double *incoming = pursuit.incoming + (int64_t)blockIdx.x * dictionary.parts * dictionary.stride;
  for (int part = 0; part < dictionary.parts; part++)
    for (int e = threadIdx.x; e < dictionary.stride; e += blockDim.x)
      incoming[part * dictionary.stride + e] = fetched(&dictionary, atom, part, e);
}

template <bool SPILLS>
__global__ __launch_bounds__(512, 2) void extend(Pursuit pursuit, BlockScratch scratch, int32_t step) {
  extern __shared__ Reals shared[];
  const Dictionary &dictionary = pursuit.dictionary;
  Standing standing = pursuit.standings[blockIdx.x];
  if (standing.state != SIGNAL_RUNNING) return;
  Track track = track_of(&pursuit, blockIdx.x);
  if (pursuit.incoming) {
    int reals = dictionary.parts * dictionary.stride;
    for (int e = threadIdx.x; e < reals; e += blockDim.x)
      landing_of(&pursuit, &track, standing.atoms)[e] =
          (Real)pursuit.incoming[(int64_t)blockIdx.x * reals + e];
    __syncthreads();
  }
  take_step<Block>(pursuit, track, scratch.get<SPILLS>(shared->at, dictionary.stride), standing,
                   winning_atom(&pursuit, blockIdx.x));
  if (threadIdx.x > 0) return;
  pursuit.standings[blockIdx.x] = standing;
  if (standing.state == SIGNAL_RUNNING) *pursuit.busy_until = step + 1;
}

}  // namespace

void VARIANT(signal_fetch)(Device *device, const Pursuit *pursuit) {
  launch(device, fetch, {pursuit->count, threads_for(pursuit->dictionary)}, *pursuit);
}

void VARIANT(signal_extend)(Device *device, const Pursuit *pursuit, int32_t step) {
  BlockScratch scratch(pursuit);
  size_t shared_bytes = scratch.place(device, pursuit->count);
  launch(device, scratch.fits() ? extend<false> : extend<true>,
         {pursuit->count, threads_for(pursuit->dictionary), shared_bytes}, *pursuit, scratch, step);
}
