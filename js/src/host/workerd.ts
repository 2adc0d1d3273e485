// Cloudflare's workerd, which compiles no WebAssembly at run time: a binary is a module to import.
import type { Host } from './host.js';
import { host as web } from './web.js';

export const host: Host = {
  ...web,
  binary: async () => (await import('#relaxed.wasm')).default,
};
