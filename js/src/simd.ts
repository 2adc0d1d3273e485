/** The two binaries. Relaxed SIMD adds the fused multiply-add. */
export type Simd = 'simd128' | 'relaxed';
