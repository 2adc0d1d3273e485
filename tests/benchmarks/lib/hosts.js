// Hosts: a process or a page that holds one library at one thread count. A crash ends only that
// host. Each answers these requests, with `{ result }` or `{ error, unsupported }`:
//
//   start   { threads }                     loads the library; gives its version
//   prepare { id, layer, variant, model }   makes a case; gives a note on the kernel that it chose
//   peak    { id, model }                   makes the register-only case; gives its operations
//   check   { id, indices }                 runs it once; gives { ms, outputs: [{ finite, samples }] }
//   time    { id, rounds }                  gives ms a call for each round of so many calls
//   idle    { id, pauseMs }                 runs it once between pauses; gives { ms, cpuMs }
//   release { id }
//
// A process reads a line of JSON on its standard input and writes one to descriptor 3.
import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';

const TIMEOUT_MS = 120_000;

/** A transport, `{ send, close }`, to a new process. */
export function processTransport(command, args) {
  const child = spawn(command, args, { stdio: ['pipe', 2, 2, 'pipe'] });
  const lines = createInterface({ input: child.stdio[3] })[Symbol.asyncIterator]();
  const ended = new Promise((done) => {
    child.on('error', (error) => done(error.message));
    child.on('exit', (code, signal) => done(`${command} ended with ${signal ?? `status ${code}`}`));
  });
  // A write to a dead process fails; `send` reports the death itself.
  child.stdin.on('error', () => {});
  return {
    pid: child.pid,
    async send(request) {
      child.stdin.write(`${JSON.stringify(request)}\n`);
      const { done, value } = await lines.next();
      if (done) throw new Error(await ended);
      return JSON.parse(value);
    },
    close() {
      child.kill();
      return ended;
    },
  };
}

export class Host {
  alive = true;
  #transport;

  constructor(transport) {
    this.#transport = transport;
    this.pid = transport.pid;
  }

  async call(method, fields) {
    let timer;
    const late = new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer in ${TIMEOUT_MS} ms`)), TIMEOUT_MS);
    });
    let reply;
    try {
      reply = await Promise.race([this.#transport.send({ method, ...fields }), late]);
    } catch (error) {
      reply = { error: error.message };
    }
    clearTimeout(timer);
    if (reply.error === undefined) return reply.result;
    // A library that has failed may have damaged its heap: the next layer gets a new host.
    if (!reply.unsupported) await this.close();
    throw Object.assign(new Error(reply.error), {
      status: reply.unsupported ? 'unsupported' : 'failed',
    });
  }

  async close() {
    if (!this.alive) return;
    this.alive = false;
    await this.#transport.close();
  }
}

/** A suite's hosts, started on first use. */
export class Hosts {
  versions = {};
  /** Whether code is optimised while it runs, and so needs warming up. */
  jit = false;
  #connect;
  #open = new Map();

  /** `connect(library)` gives a transport. */
  constructor(connect) {
    this.#connect = connect;
  }

  /** A host that nothing has run on. The caller closes it. */
  async fresh(library, threads) {
    const host = new Host(await this.#connect(library));
    this.versions[library] = await host.call('start', { threads });
    return host;
  }

  /** `copy` tells apart hosts that are otherwise the same. */
  async get(library, threads, copy = 0) {
    const key = `${library} ${threads} ${copy}`;
    if (!this.#open.get(key)?.alive) this.#open.set(key, await this.fresh(library, threads));
    return this.#open.get(key);
  }

  async close() {
    await Promise.all([...this.#open.values()].map((host) => host.close()));
    this.#open.clear();
  }
}
