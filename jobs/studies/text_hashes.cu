// Compares hashes for the table of words on a corpus, split at spaces, and prints results/text-hashes.tsv:
// the time to hash a token on one core and on the GPU, the distinct words that share a hash, and the slots
// that a search for a word visits under linear probing.
//
//   cmake --build build --target text_hashes && build/text_hashes CORPUS
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#define XXH_INLINE_ALL
#define XXH_VECTOR XXH_SCALAR
#include <xxhash.h>

#include "text/word_table.h"

namespace {

constexpr size_t TEXT_BYTES = 64 << 20, SLOTS = 1 << 19;

struct Lode {
  __host__ __device__ uint64_t operator()(const uint8_t *word, int length) const {
    return word_hash(word, length);
  }
};

struct Fnv1a {
  __host__ __device__ uint64_t operator()(const uint8_t *word, int length) const {
    uint64_t hash = 0xcbf29ce484222325U;
    for (int i = 0; i < length; i++) hash = (hash ^ word[i]) * 0x100000001b3U;
    return hash;
  }
};

struct Djb2 {
  __host__ __device__ uint64_t operator()(const uint8_t *word, int length) const {
    uint64_t hash = 5381;
    for (int i = 0; i < length; i++) hash = hash * 33 + word[i];
    return hash;
  }
};

struct Murmur64a {
  __host__ __device__ uint64_t operator()(const uint8_t *word, int length) const {
    const uint64_t odd = 0xc6a4a7935bd1e995U;
    uint64_t hash = length * odd;
    for (int at = 0; at < length; at += CELL_BYTES) {
      uint64_t cell = word_cell(word, length, at), mixed = cell * odd;
      hash = (hash ^ (at + CELL_BYTES > length ? cell : (mixed ^ mixed >> 47) * odd)) * odd;
    }
    hash = (hash ^ hash >> 47) * odd;
    return hash ^ hash >> 47;
  }
};

// The library has no device code.
struct Xxh3 {
  uint64_t operator()(const uint8_t *word, int length) const { return XXH3_64bits(word, length); }
};

struct Place {
  int start, length;
};

struct Sample {
  std::string text;
  std::vector<Place> tokens, words;
  const uint8_t *bytes() const { return (const uint8_t *)text.data(); }
};

Sample read_sample(const char *path) {
  Sample sample = {std::string(TEXT_BYTES + WORD_PADDING, ' ')};
  std::ifstream(path).read(sample.text.data(), TEXT_BYTES);
  std::unordered_set<std::string_view> seen;
  for (size_t at = 0, end = 0; (at = sample.text.find_first_not_of(" \t\n", end)) != std::string::npos;) {
    end = sample.text.find_first_of(" \t\n", at);
    sample.tokens.push_back({(int)at, (int)(end - at)});
    if (seen.emplace(&sample.text[at], end - at).second) sample.words.push_back(sample.tokens.back());
  }
  return sample;
}

template <typename Work>
double best_nanoseconds(const Sample &sample, Work work) {
  double best = INFINITY;
  for (int run = 0; run < 5; run++) {
    auto started = std::chrono::steady_clock::now();
    work();
    best = std::min(
        best, std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - started).count());
  }
  return best / sample.tokens.size();
}

template <typename Hash>
__global__ void hash_tokens(const uint8_t *text, const Place *tokens, int count, uint32_t *hashes) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) hashes[i] = Hash()(text + tokens[i].start, tokens[i].length);
}

template <typename T>
T *on_gpu(const T *host, size_t count) {
  T *buffer = nullptr;
  cudaMalloc(&buffer, count * sizeof(T));
  if (host) cudaMemcpy(buffer, host, count * sizeof(T), cudaMemcpyHostToDevice);
  return buffer;
}

template <typename Hash>
double gpu_nanoseconds(const Sample &sample) {
  int count = sample.tokens.size();
  uint8_t *text = on_gpu(sample.bytes(), sample.text.size());
  Place *tokens = on_gpu(sample.tokens.data(), count);
  uint32_t *hashes = on_gpu<uint32_t>(nullptr, count);
  double nanoseconds = best_nanoseconds(sample, [&] {
    hash_tokens<Hash><<<divide_up(count, 256), 256>>>(text, tokens, count, hashes);
    cudaDeviceSynchronize();
  });
  for (void *buffer : {(void *)text, (void *)tokens, (void *)hashes}) cudaFree(buffer);
  return cudaGetLastError() == cudaSuccess ? nanoseconds : NAN;
}

size_t collisions(std::vector<uint64_t> hashes, uint64_t mask) {
  for (uint64_t &hash : hashes) hash &= mask;
  std::sort(hashes.begin(), hashes.end());
  return hashes.end() - std::unique(hashes.begin(), hashes.end());
}

template <typename Hash>
void study(const char *name, const Sample &sample, double on_gpu) {
  static volatile uint64_t sink;
  double on_cpu = best_nanoseconds(sample, [&] {
    uint64_t sum = 0;
    for (Place token : sample.tokens) sum += Hash()(sample.bytes() + token.start, token.length);
    sink = sink + sum;
  });
  std::vector<uint64_t> hashes;
  for (Place word : sample.words) hashes.push_back(Hash()(sample.bytes() + word.start, word.length));
  size_t whole = collisions(hashes, UINT64_MAX), low = collisions(hashes, UINT32_MAX), filled = 0, probes = 0,
         most = 0;
  std::vector<bool> taken(SLOTS);
  for (double load : {0.25, 0.5, 0.75, 0.9}) {
    for (; filled < std::min(hashes.size(), (size_t)(load * SLOTS)); filled++) {
      size_t visited = 1;
      while (taken[(hashes[filled] + visited - 1) % SLOTS]) visited++;
      taken[(hashes[filled] + visited - 1) % SLOTS] = true;
      probes += visited;
      most = std::max(most, visited);
    }
    printf("%s\t%.2f\t%.4f\t%zu\t%zu\t%zu\t%.2f\t%.3f\t%zu\n", name, on_cpu, on_gpu, hashes.size(), whole,
           low, (double)filled / SLOTS, (double)probes / filled, most);
  }
}

}  // namespace

int main(int argc, char **argv) {
  Sample sample = read_sample(argc == 2 ? argv[1] : "");
  if (sample.tokens.empty()) return fputs("usage: text_hashes CORPUS\n", stderr), 2;
  puts("hash\tcpu_ns\tgpu_ns\twords\tcollisions_64_bits\tcollisions_32_bits\tload\tmean_probes\tmost_probes");
  study<Lode>("lode", sample, gpu_nanoseconds<Lode>(sample));
  study<Fnv1a>("FNV-1a", sample, gpu_nanoseconds<Fnv1a>(sample));
  study<Djb2>("djb2", sample, gpu_nanoseconds<Djb2>(sample));
  study<Murmur64a>("MurmurHash64A", sample, gpu_nanoseconds<Murmur64a>(sample));
  study<Xxh3>("XXH3", sample, NAN);
}
