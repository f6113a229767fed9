/* The kernels behind memsets and copies within a device. They bear the names of ROCm's, which is what a
   profile of real hardware shows. A workgroup's y and z are the row and the slice. */
typedef unsigned long u64;
typedef __attribute__((address_space(1))) unsigned char byte;
typedef __attribute__((address_space(1), aligned(1))) u64 word;
typedef unsigned vector __attribute__((ext_vector_type(4)));
typedef __attribute__((address_space(1), aligned(1))) vector chunk;

#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define THREAD(block_size) ((u64)__builtin_amdgcn_workgroup_id_x() * block_size + __builtin_amdgcn_workitem_id_x())
#define ROW(pitch, slice) (__builtin_amdgcn_workgroup_id_y() * pitch + __builtin_amdgcn_workgroup_id_z() * slice)

KERNEL __amd_rocclr_fillBufferAligned(byte* to, u64 pitch, u64 slice, u64 width, u64 pattern) {
  u64 at = THREAD(256) * sizeof(word);
  to += ROW(pitch, slice);
  if (at + sizeof(word) <= width)
    *(word*)(to + at) = pattern;
  else
    for (; at < width; at++, pattern >>= 8) to[at] = pattern;
}

KERNEL __amd_rocclr_copyBuffer(byte* to, u64 to_pitch, u64 to_slice, byte* from, u64 from_pitch, u64 from_slice,
                               u64 width) {
  u64 at = THREAD(512) * sizeof(chunk);
  to += ROW(to_pitch, to_slice);
  from += ROW(from_pitch, from_slice);
  if (at + sizeof(chunk) <= width)
    *(chunk*)(to + at) = *(chunk*)(from + at);
  else
    for (; at < width; at++) to[at] = from[at];
}
