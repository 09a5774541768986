import type { Change } from './change.ts';
import type { Mirror } from './mirror.ts';

/** Engines keep an expired challenge this long, so that a replica with a fast clock cannot delete a live one. */
export const SWEEP_GRACE_MS = 120_000;

/** The deadline of one request to an engine. */
export const ENGINE_TIMEOUT_MS = 2000;

/** Connects a mirror to an engine. It applies every change to the mirror in the engine's order. */
export interface Backend {
  readonly defaultLimit: number;
  /** Takes hold of what is local. A failure here ends the process. */
  open?(): Promise<void>;
  /** Fails with `too_many_requests` if writing these now would harm the engine. */
  admit?(changes: Change[]): void;
  /**
   * Resolves once the changes are durable and in the mirror. Safe to repeat. After a failure any part may be stored.
   * Changes that are still queued when `signal` aborts are never sent.
   */
  write(changes: Change[], signal: AbortSignal): Promise<void>;
  /**
   * For engines that others write too. Resolves once the mirror has every change acknowledged before the call.
   * The first call loads the store and starts the change feed. Calls never overlap.
   */
  catchUp?(): Promise<void>;
  /** Housekeeping, every few seconds. */
  tidy?(): Promise<void>;
  close?(): Promise<void>;
}

export interface BackendContext {
  mirror: Mirror;
  /** The feed may have missed something: asks for a catch-up. */
  onBehind(): void;
  /** The engine lost data that it had acknowledged. */
  onDataLoss(): void;
  /** A failure that the backend recovers from by itself. */
  onTrouble(error: unknown): void;
}
