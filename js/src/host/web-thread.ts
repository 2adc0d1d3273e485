// The script of a web worker that runs one of the engine's threads. The glue starts itself there.
// A page takes the glue from this file too, so a worker makes one request, which the cache has.
export { default } from '#glue';
