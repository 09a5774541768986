import type { Counter, Gauge } from 'prom-client';
import { messageOf, within } from '../errors/error.ts';
import type { Telemetry } from '../telemetry/telemetry.ts';
import { readText } from './read.ts';

const POLL_MS = 1000;

/** Keeps settings files current. It compares contents, since file events miss Kubernetes' symlink swap. */
export class Reloader {
  readonly #log: Telemetry['log'];
  readonly #failures: Counter<'file'>;
  readonly #failing: Gauge<'file'>;

  constructor({ log, metrics }: Telemetry) {
    this.#log = log;
    this.#failures = metrics.counter('reload_failures_total', 'Changed files that could not be loaded.', ['file']);
    this.#failing = metrics.gauge('reload_failing', '1 while a file is broken and its last good content is in use.', [
      'file',
    ]);
  }

  /** Parses the files now, or throws; the getter then gives the last good value. `file` is the metric's label. */
  follow<T>(file: string, paths: string[], parse: (...texts: string[]) => T): () => T {
    let texts = paths.map(readText);
    const load = (next: string[]): T => within(paths.join(' and '), () => parse(...next), 'invalid_file');
    let value = load(texts);
    let fault: string | undefined;
    this.#failures.inc({ file }, 0);
    this.#failing.set({ file }, 0);

    setInterval(() => {
      try {
        const next = paths.map(readText);
        if (next.some((text, index) => text !== texts[index])) {
          value = load(next);
          texts = next;
          this.#log.info({ paths }, 'reloaded');
        }
        fault = undefined;
      } catch (error) {
        if (fault !== messageOf(error)) {
          fault = messageOf(error);
          this.#failures.inc({ file });
          this.#log.error({ error: fault }, 'reload failed; keeping the last good content');
        }
      }
      this.#failing.set({ file }, fault ? 1 : 0);
    }, POLL_MS).unref();
    return () => value;
  }
}
