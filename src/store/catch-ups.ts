import { setTimeout as sleep } from 'node:timers/promises';

/** A catch-up is at most two requests, so a flood costs the engine under 20 a second. */
const SPACING_MS = 105;
const DEADLINE_MS = 2000;
export const MAX_WAITING = 4096;

interface Waiter {
  key: string;
  /** The first catch-up that begins after this miss arrived. */
  needs: number;
  timer: NodeJS.Timeout;
  resolve(caughtUp: boolean): void;
}

/** Lets misses share spaced catch-ups, so that none is answered 404 on stale knowledge. */
export class CatchUps {
  readonly #catchUp: () => Promise<boolean>;
  /** Oldest first. */
  readonly #waiters = new Set<Waiter>();
  readonly #byKey = new Map<string, Set<Waiter>>();
  #begun = 0;
  #wanted = false;
  #running = false;

  /** `catchUp` says whether it succeeded, and never rejects. */
  constructor(catchUp: () => Promise<boolean>) {
    this.#catchUp = catchUp;
  }

  /** True after a catch-up that began after this call, or when `key` arrives. False at the deadline or the cap. */
  wait(key: string): Promise<boolean> {
    return new Promise((resolve) => {
      // The oldest goes: had its challenge been real, the feed would most likely have brought it by now.
      for (const oldest of this.#waiters) {
        if (this.#waiters.size < MAX_WAITING) break;
        this.#release(oldest, false);
      }
      const timer = setTimeout(() => this.#release(waiter, false), DEADLINE_MS);
      const waiter: Waiter = { key, needs: this.#begun + 1, timer, resolve };
      this.#waiters.add(waiter);
      this.#byKey.set(key, (this.#byKey.get(key) ?? new Set<Waiter>()).add(waiter));
      this.request();
    });
  }

  get hasWaiters(): boolean {
    return this.#waiters.size > 0;
  }

  arrived(key: string): void {
    for (const waiter of this.#byKey.get(key) ?? []) this.#release(waiter, true);
  }

  request(): void {
    this.#wanted = true;
    if (!this.#running) void this.#run();
  }

  async #run(): Promise<void> {
    this.#running = true;
    while (this.#wanted || this.hasWaiters) {
      this.#wanted = false;
      const spacing = sleep(SPACING_MS, undefined, { ref: false });
      const number = ++this.#begun;
      if (await this.#catchUp()) {
        for (const waiter of this.#waiters) if (waiter.needs <= number) this.#release(waiter, true);
      }
      await spacing;
    }
    this.#running = false;
  }

  #release(waiter: Waiter, caughtUp: boolean): void {
    clearTimeout(waiter.timer);
    this.#waiters.delete(waiter);
    const sameKey = this.#byKey.get(waiter.key);
    if (sameKey?.delete(waiter) && sameKey.size === 0) this.#byKey.delete(waiter.key);
    waiter.resolve(caughtUp);
  }
}
