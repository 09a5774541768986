// A solver's live heap, after a full collection. Resident memory depends too much on when the last one ran.
import { tempFile, until } from './processes.ts';

const REPORTER = "process.on('SIGUSR2', () => { gc(); gc(); console.error(process.memoryUsage().heapUsed); });";

/** Options for `startSolver` that let `heapOf` ask. */
export const reportingHeap = () => ({
  keep: 1000,
  env: { NODE_OPTIONS: `--expose-gc --require ${tempFile(REPORTER, 'heap.cjs')}` },
});

export function heapOf({ process: { output, signal } }) {
  output.stderr = '';
  signal('SIGUSR2');
  return until('the heap size', () => Number(output.stderr));
}
