// Sums each row of a matrix. One block takes one row, and its size is a power of two.
template <class T>
__global__ void row_sums(const T* matrix, long long columns, float* sums) {
  extern __shared__ float partial[];
  const T* row = matrix + (blockIdx.x * columns);

  float sum = 0;
  for (long long i = threadIdx.x; i < columns; i += blockDim.x) sum += row[i];
  partial[threadIdx.x] = sum;

  for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}
