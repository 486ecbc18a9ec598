// Starts every program: what the shared headers expect of C, and tools for all kernels.
typedef int int32_t;
typedef uint uint32_t;
typedef long int64_t;

#define sqrtf sqrt

#define JOINED(name, suffix) name##suffix
#define VECTOR_OF(type, length) JOINED(type, length)

#ifndef LACKS_DOUBLE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
typedef REAL Real;
typedef VECTOR_OF(REAL, 2) Real2;
typedef VECTOR_OF(REAL, 4) Real4;
typedef VECTOR_OF(REAL, 8) Real8;

// The host keeps sums as doubles. A device without them adds up in single precision, and converts the bits.
#ifdef LACKS_DOUBLE
#define double float
typedef ulong HostDouble;
enum { EXPONENT_GAP = 1023 - 127, FRACTION_GAP = 52 - 23 };

static inline HostDouble to_host(float value) {
  ulong size = as_uint(fabs(value)), sign = (ulong)(as_uint(value) >> 31) << 63;
  if (fabs(value) < FLT_MIN) return sign;
  return sign | ((size << FRACTION_GAP) + ((ulong)(isfinite(value) ? EXPONENT_GAP : 2 * EXPONENT_GAP) << 52));
}

static inline float from_host(HostDouble bits) {
  long size = (long)(bits << 1 >> (FRACTION_GAP + 1)) - ((long)EXPONENT_GAP << 23);
  return as_float((uint)(bits >> 63) << 31 | (uint)clamp(size, 0L, (long)as_uint(INFINITY)));
}
#else
typedef double HostDouble;
static inline HostDouble to_host(double value) { return value; }
static inline double from_host(HostDouble value) { return value; }
#endif

// An address comes as a buffer and an offset in bytes, which a kernel puts together with LOCATE.
#define BUFFER(type, name) __global type *restrict name, long name##_offset
#define LOCATE(name) name += name##_offset / (long)sizeof *name

static inline int thread_in_group(void) { return (int)get_local_id(0); }
static inline int group_size(void) { return (int)get_local_size(0); }
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)

static inline Real total_of(Real4 four) { return (four.x + four.y) + (four.z + four.w); }
