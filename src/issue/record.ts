import { existsSync } from 'node:fs';
import type * as v from 'valibot';

import { replaceFile } from '../files/durable.ts';
import { parseJson, readParsed } from '../files/read.ts';
import { parseShape } from '../shape/shape.ts';

/** A versioned JSON file of ours, or undefined if it is not there. */
export function readRecord<T>(path: string, shape: v.GenericSchema<unknown, T>): T | undefined {
  return existsSync(path) ? readParsed(path, (text) => parseShape(shape, parseJson(text), 'invalid_file')) : undefined;
}

export function writeRecord(path: string, record: { version: 1 }): Promise<void> {
  return replaceFile(path, `${JSON.stringify(record, null, 2)}\n`);
}
