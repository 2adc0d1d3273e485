// The register-only peak as a wasm module: multiply-adds with no load or store. Its `run` takes
// about a millisecond, and returns how many floating-point operations that was.
import loadWabt from 'wabt';

const STEPS = 500_000;
/** Enough independent sums to hide the latency of the multiply-add units, in V8's registers. */
const SUMS = 12;

const models = new Map();

async function assemble(relaxed) {
  const sums = Array.from({ length: SUMS }, (_, i) => `$sum${i}`);
  const each = (line) => sums.map(line).join('\n');
  const multiplyAdd = (sum) =>
    relaxed
      ? `(f32x4.relaxed_madd (local.get $half) (local.get $half) (local.get ${sum}))`
      : `(f32x4.add (f32x4.mul (local.get ${sum}) (local.get $half)) (local.get $half))`;
  // Inputs come from memory and results go there, so that the compiler can fold nothing.
  const text = `(module
    (memory (export "memory") 1)
    (func (export "run") (result f64)
      (local $step i32) (local $half v128) ${each((sum) => `(local ${sum} v128)`)}
      (local.set $half (f32x4.add (v128.load (i32.const 1024)) (f32x4.splat (f32.const 0.5))))
      ${each((sum, i) => `(local.set ${sum} (v128.load (i32.const ${16 * i})))`)}
      (local.set $step (i32.const ${STEPS}))
      (loop $again
        ${each((sum) => `(local.set ${sum} ${multiplyAdd(sum)})`)}
        (br_if $again (local.tee $step (i32.sub (local.get $step) (i32.const 1)))))
      ${each((sum, i) => `(v128.store (i32.const ${16 * i}) (local.get ${sum}))`)}
      (f64.const ${2 * 4 * SUMS * STEPS})))`;
  return (await loadWabt()).parseWat('peak.wat', text, { relaxed_simd: true }).toBinary({}).buffer;
}

/** `simd` is convkit's name for the binary in use. */
export function peakModel(simd) {
  if (!models.has(simd)) models.set(simd, assemble(simd === 'relaxed'));
  return models.get(simd);
}
